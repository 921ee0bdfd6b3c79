"""Arithmetic on 8-bit and 16-bit integers is promoted to int in the CUDA source, and not narrowed.

So a fused comparison, division or cast sees the unwrapped value.
"""

from typing import Any

from tvm import tirx

from fuzz.fixes.codegen._kernels import before_codegen, dtype_of, replace_in

ENTRY = "3f2938"
FAULT = "src/target/source/codegen_c.cc", "PrintBinaryExpr"


@before_codegen
def narrowed(kernel: Any) -> Any:
    can_overflow = tirx.Add, tirx.Sub, tirx.Mul, tirx.Div, tirx.LShift, tirx.BitwiseNot
    return replace_in(kernel, (can_overflow, _wrapped))


def _wrapped(node: Any) -> Any:
    if (dtype := dtype_of(node)) not in ("int8", "uint8", "int16", "uint16"):
        return node
    # A cast to the same type is not printed.
    return tirx.Cast(dtype, tirx.Cast("int32", node))
