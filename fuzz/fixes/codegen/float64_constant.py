"""A float64 constant is printed with 15 decimal places (apache/tvm#17276).

So it loses its last digits, and a tiny one becomes 0.
"""

import math
import struct
from typing import Any

from tvm import tirx

from fuzz.fixes.codegen._kernels import before_codegen, dtype_of, replace_in

ENTRY = "28cf48"
FAULT = "src/backend/cuda/codegen/codegen_cuda.cc", "PrintConst"


@before_codegen
def as_bits(kernel: Any) -> Any:
    return replace_in(kernel, (tirx.FloatImm, _exact))


def _exact(constant: Any) -> Any:
    value = constant.value
    if dtype_of(constant) != "float64" or math.isnan(value) or float(f"{value:.15f}") == value:
        return constant
    (bits,) = struct.unpack("q", struct.pack("d", value))
    return tirx.call_pure_extern("float64", "__longlong_as_double", tirx.IntImm("int64", bits))
