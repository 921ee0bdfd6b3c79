"""A bfloat16 or float8 constant that is infinite or NaN is printed as inff or nanf.

Those are not values in CUDA.
"""

import math
from typing import Any

from tvm import tirx

from fuzz.fixes.codegen._kernels import before_codegen, dtype_of, replace_in

ENTRY = "429d59"
FAULT = "src/backend/cuda/codegen/codegen_cuda.cc", "PrintConst"


@before_codegen
def through_float32(kernel: Any) -> Any:
    return replace_in(kernel, (tirx.FloatImm, _printable))


def _printable(constant: Any) -> Any:
    if math.isfinite(constant.value) or not dtype_of(constant).startswith(("bfloat16", "float8")):
        return constant
    return tirx.Cast(dtype_of(constant), tirx.FloatImm("float32", constant.value))
