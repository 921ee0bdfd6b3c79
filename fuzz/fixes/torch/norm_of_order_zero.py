"""The PyTorch importer's vector_norm divides by the order, which may be 0.

That norm counts the elements that are not 0.
"""

from typing import Any

from fuzz.fixes.torch._helpers import AtenCall, around_aten

ENTRY = "133ebd"
FAULT = "python/tvm/relax/frontend/torch/base_fx_graph_translator.py", "BaseFXGraphImporter._norm"


@around_aten("linalg_vector_norm", when=lambda call: call["ord"] == 0)
def as_a_count(convert: Any, call: AtenCall) -> Any:
    counted = call.cast(call.cast(call["self"], "bool"), "int64")
    count = call.convert_as("sum.dim_IntList", counted, call["dim"], call["keepdim"])
    return call.cast(count, call.dtype)
