"""The PyTorch importer's div with a rounding mode does not promote operands of different dtypes.

A Python number is always taken as int32 or float32. See apache/tvm#20373.
"""

from typing import Any

from fuzz.fixes.torch._helpers import (
    AtenCall,
    around_aten,
    has_bare_number_of_other_dtype,
    needs_promotion,
)

ENTRY = "607d37"
FAULT = "python/tvm/relax/frontend/torch/base_fx_graph_translator.py", "BaseFXGraphImporter._div"


@around_aten(
    "div.Tensor_mode",
    when=lambda call: (
        needs_promotion(call, "self", "other") or has_bare_number_of_other_dtype(call)
    ),
)
def promoted(convert: Any, call: AtenCall) -> Any:
    return convert(
        call.but(**{name: call.cast(call[name], call.dtype) for name in ("self", "other")})
    )
