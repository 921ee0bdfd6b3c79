"""bfloat16 emulation rounds a NaN as if it were a number.

The NaN that CUDA makes has all its low bits set, so the carry turns it into -0.
"""

from typing import Any

from tvm import tirx

from fuzz.fixes.codegen._kernels import (
    calls,
    constant_like,
    element_of,
    emulates_bfloat16,
    replace_in,
)
from fuzz.fixes.kit import after_pass

ENTRY = "d95091"
FAULT = "src/tirx/transform/dtype_conversion.cc", "DTypeConversion"


@after_pass("tvm.tirx.transform:BF16ComputeLegalize")
def kept(func: Any) -> Any:
    return replace_in(func, (tirx.Add, _unless_nan)) if emulates_bfloat16(func) else func


def _unless_nan(rounded: Any) -> Any:
    bits, bias = rounded.a, rounded.b
    if not (calls(bits, "tirx.reinterpret") and element_of(bits.args[0]) == "float32"):
        return rounded
    if not (
        isinstance(bias, tirx.Add) and isinstance(bias.b, tirx.IntImm) and bias.b.value == 0x7FFF
    ):
        return rounded
    is_nan = bits & constant_like(bits, 0x7FFFFFFF) > constant_like(bits, 0x7F800000)
    return tirx.Select(is_nan, constant_like(bits, 0x7FC00000), rounded)
