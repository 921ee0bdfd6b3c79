"""LLVM's rule for atanh subtracts log(1 - x) from log(1 + x), which loses a small x's digits.

FoldConstant computes on the host, so a constant differs from the same value on the device.
"""

from typing import Any

from tvm import tirx

from fuzz.fixes.kit import around_rule

ENTRY = "2f1bb7"
FAULT = "src/target/llvm/intrin_rule_llvm.cc", "tirx.atanh"


@around_rule("tirx.atanh", "llvm.FLegalize", when=lambda call: "x" not in str(call.ty.dtype))
def by_the_c_library(_: Any, call: Any) -> Any:
    exact = tirx.call_pure_extern("float64", "atanh", tirx.Cast("float64", call.args[0]))
    return tirx.Cast(call.ty.dtype, exact)
