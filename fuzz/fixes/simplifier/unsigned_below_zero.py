"""CompactBufferAllocation solves `x < 0` as `x <= 0 - 1`, even where `x` is unsigned.

It fails as well on `x > 0`, where it multiplies `x` by -1.
"""

from typing import Any

from tvm import tirx

from fuzz.fixes.codegen._kernels import element_of
from fuzz.fixes.simplifier._hiding import hidden_from, parts_in

ENTRY = "fa28bc"
FAULT = "src/s_tir/transform/ir_utils.cc", "ConditionalBoundsContext::TrySolveCondition"


@hidden_from("tvm.s_tir.transform:CompactBufferAllocation")
def unsigned_comparisons(function: Any) -> list[Any]:
    found = parts_in(function.body, (tirx.LT, tirx.LE, tirx.GT, tirx.GE, tirx.EQ, tirx.NE))
    return [each for each in found if element_of(each.a).startswith("uint")]
