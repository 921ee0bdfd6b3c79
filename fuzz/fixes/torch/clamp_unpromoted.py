"""The PyTorch importer's clamp does not promote a tensor to the dtype of its bounds.

An integer tensor with a float bound stays an integer.
"""

from typing import Any

from fuzz.fixes.torch._helpers import AtenCall, around_aten, needs_promotion

ENTRY = "407f10"
FAULT = "python/tvm/relax/frontend/torch/base_fx_graph_translator.py", "BaseFXGraphImporter._clamp"


@around_aten("clamp clamp_min clamp_max", when=lambda call: needs_promotion(call, *call.names))
def promoted(convert: Any, call: AtenCall) -> Any:
    return convert(call.with_tensors_as(call.dtype, *call.names))
