"""The PyTorch importer's where does not promote operands of different dtypes."""

from typing import Any

from fuzz.fixes.torch._helpers import AtenCall, around_aten, needs_promotion

ENTRY = "1a23d8"
FAULT = "python/tvm/relax/frontend/torch/base_fx_graph_translator.py", "BaseFXGraphImporter._where"


@around_aten("where.self", when=lambda call: needs_promotion(call, "self", "other"))
def promoted(convert: Any, call: AtenCall) -> Any:
    return convert(call.with_tensors_as(call.dtype, "self", "other"))
