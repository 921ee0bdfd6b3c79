"""The C code generator prints a floating-point remainder only as fmodf or fmod.

CUDA's adds no case for the half types.
"""

from typing import Any

from tvm import tirx

from fuzz.fixes.codegen._kernels import (
    before_codegen,
    dtype_of,
    element_of,
    replace_in,
    with_lanes_of,
)

ENTRY = "90fa42"
FAULT = "src/target/source/codegen_c.cc", "CodeGenC::VisitExpr_(ModNode)"


@before_codegen
def in_float32(kernel: Any) -> Any:
    return replace_in(kernel, (tirx.Mod, _widened))


def _widened(mod: Any) -> Any:
    if element_of(mod) not in ("float16", "bfloat16"):
        return mod
    wide = with_lanes_of(mod, "float32")
    return tirx.Cast(dtype_of(mod), tirx.Mod(tirx.Cast(wide, mod.a), tirx.Cast(wide, mod.b)))
