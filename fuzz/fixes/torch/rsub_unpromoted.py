"""The PyTorch importer's rsub does not promote operands of different dtypes.

A Python number is always taken as int32 or float32.
"""

from typing import Any

from fuzz.fixes.torch._helpers import (
    AtenCall,
    around_aten,
    has_bare_number_of_other_dtype,
    needs_promotion,
)

ENTRY = "7994cf"
FAULT = "python/tvm/relax/frontend/torch/base_fx_graph_translator.py", "BaseFXGraphImporter._rsub"


@around_aten(
    "rsub",
    when=lambda call: (
        needs_promotion(call, "self", "other") or has_bare_number_of_other_dtype(call)
    ),
)
def promoted(convert: Any, call: AtenCall) -> Any:
    return convert(
        call.but(**{name: call.cast(call[name], call.dtype) for name in ("self", "other")})
    )
