"""The PyTorch importer's ones_like and zeros_like ignore the dtype that they are given.

So do empty_like, new_ones and new_zeros.
"""

from typing import Any

from fuzz.fixes.torch._helpers import AtenCall, around_aten, needs_promotion

ENTRY = "de5e35"
FAULT = (
    "python/tvm/relax/frontend/torch/base_fx_graph_translator.py",
    "BaseFXGraphImporter._zeros_like",
)


@around_aten(
    "empty_like new_ones new_zeros ones_like zeros_like",
    when=lambda call: needs_promotion(call, "self"),
)
def in_that_dtype(convert: Any, call: AtenCall) -> Any:
    return call.cast(convert(call), call.dtype)
