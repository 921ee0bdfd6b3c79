"""Only binary operators are printed lane by lane.

So `~`, `!` and the `!=` of isnan are applied to a CUDA vector, which has no such operators.
"""

from typing import Any

from tvm import tirx

from fuzz.fixes.codegen._kernels import calls
from fuzz.fixes.codegen._vectors import lane_by_lane

ENTRY = "a2a7e8"
FAULT = "src/target/source/codegen_c.cc", "CodeGenC::VisitExpr_(BitwiseNotNode)"


@lane_by_lane
def is_unary(node: Any) -> bool:
    return isinstance(node, tirx.BitwiseNot | tirx.Not) or calls(node, "tirx.isnan")
