"""The PyTorch importer's cumsum, cumprod and prod keep a bool or narrow integer dtype.

PyTorch accumulates in int64. See apache/tvm#20374.
"""

from typing import Any

from fuzz.fixes.torch._helpers import AtenCall, around_aten, needs_promotion

ENTRY = "63c1ab"
FAULT = "python/tvm/relax/frontend/torch/base_fx_graph_translator.py", "BaseFXGraphImporter._cumsum"


@around_aten(
    "cumsum cumprod prod", when=lambda call: call["dtype"] is None and needs_promotion(call, "self")
)
def in_int64(convert: Any, call: AtenCall) -> Any:
    return convert(call.with_tensors_as(call.dtype, "self"))
