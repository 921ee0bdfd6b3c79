"""The PyTorch importer's eye needs a dtype to be given."""

from typing import Any

from fuzz.fixes.torch._helpers import AtenCall, around_aten

ENTRY = "3ec47b"
FAULT = "python/tvm/relax/frontend/torch/base_fx_graph_translator.py", "BaseFXGraphImporter._eye"


@around_aten("eye", when=lambda call: call["dtype"] is None)
def with_dtype(convert: Any, call: AtenCall) -> Any:
    return convert(call.but(dtype=call.result.dtype))
