"""From sm_89 on, arithmetic on float8 is printed with operators, which CUDA's float8 types lack."""

from typing import Any

from tvm import tirx

from fuzz.fixes.codegen._kernels import before_codegen, dtype_of, element_of, replace_in
from fuzz.fixes.codegen._vectors import lane_by_lane

ENTRY = "f71dab"
FAULT = "src/tirx/transform/unsupported_dtype_legalize.cc", "FP8ComputeLegalize"

_ARITHMETIC = (tirx.Add, tirx.Sub, tirx.Mul, tirx.Div, tirx.Min, tirx.Max)
_COMPARISONS = (tirx.LT, tirx.LE, tirx.GT, tirx.GE, tirx.EQ, tirx.NE)


@lane_by_lane
def is_on_float8(node: Any) -> bool:
    return isinstance(node, _ARITHMETIC + _COMPARISONS) and element_of(node.a).startswith("float8")


@before_codegen
def computed_in_float32(kernel: Any) -> Any:
    def edited(node: Any) -> Any:
        if not element_of(node.a).startswith("float8"):
            return node
        wide = type(node)(tirx.Cast("float32", node.a), tirx.Cast("float32", node.b))
        return tirx.Cast(dtype_of(node), wide) if isinstance(node, _ARITHMETIC) else wide

    return replace_in(kernel, (_ARITHMETIC + _COMPARISONS, edited))
