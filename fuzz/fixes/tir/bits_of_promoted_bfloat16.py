"""BF16ComputeLegalize promotes the operand of a reinterpret to float32, which has 32 bits."""

from typing import Any

import tvm
from tvm import tirx

from fuzz.fixes.codegen._kernels import (
    bits_of,
    calls,
    constant_like,
    dtype_of,
    element_of,
    emulates_bfloat16,
    replace_in,
    with_lanes_of,
)
from fuzz.fixes.kit import before_pass

ENTRY = "a92646"
FAULT = "src/tirx/transform/unsupported_dtype_legalize.cc", "ComputeLegalizer::VisitExpr_(CallNode)"


@before_pass("tvm.tirx.transform:BF16ComputeLegalize")
def from_the_upper_half(func: Any) -> Any:
    return replace_in(func, (tvm.ir.Call, _edited)) if emulates_bfloat16(func) else func


def _edited(call: Any) -> Any:
    if not (calls(call, "tirx.reinterpret") and element_of(value := call.args[0]) == "bfloat16"):
        return call
    # These are not promoted.
    if isinstance(value, tvm.ir.TensorLoad) and value.source.scope() == "global":
        return call
    wide = tirx.Cast(with_lanes_of(value, "float32"), value)
    bits = bits_of(wide)
    one, half, nearly_half, nan = (constant_like(bits, n) for n in (1, 16, 0x7FFF, 0x7FC0))
    nearest = tirx.Select(
        tirx.isnan(wide), nan, (bits + nearly_half + (bits >> half & one)) >> half
    )
    return tirx.reinterpret(dtype_of(call), tirx.Cast(with_lanes_of(value, "uint16"), nearest))
