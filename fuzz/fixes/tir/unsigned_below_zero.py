"""CompactBufferAllocation solves `x < 0` as `x <= 0 - 1`, even where `x` is unsigned."""

from typing import Any

from tvm import tirx

from fuzz.fixes.kit import before_pass, rewrite
from fuzz.fixes.tir._statements import is_literal

ENTRY = "fa28bc"
FAULT = "src/s_tir/transform/ir_utils.cc", "ConditionalBoundsContext::TrySolveCondition"

# The side that 0 stands on, and what the comparison then gives.
_DECIDED = {
    tirx.LT: ("b", False),
    tirx.GT: ("a", False),
    tirx.GE: ("b", True),
    tirx.LE: ("a", True),
}


@before_pass("tvm.s_tir.transform:CompactBufferAllocation")
def decided(function: Any, *_: Any, **__: Any) -> Any:
    def folded(comparison: Any) -> Any:
        side, result = _DECIDED[type(comparison)]
        bound = getattr(comparison, side)
        is_zero = is_literal(bound, 0) and str(bound.ty.dtype).startswith("uint")
        return tirx.const(result, "bool") if is_zero else comparison

    return rewrite(function, tuple(_DECIDED), folded)
