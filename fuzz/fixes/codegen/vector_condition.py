"""The code generator prints if_then_else as a plain `if`, even where its condition is a vector.

Where float8 is emulated, the conversion of a vector chooses in that way.
"""

from typing import Any

from fuzz.fixes.codegen._kernels import calls, lanes_of
from fuzz.fixes.codegen._vectors import lane_by_lane

ENTRY = "324ae0"
FAULT = "src/target/source/codegen_c.cc", "CodeGenC::VisitExpr_(CallNode)"


@lane_by_lane
def chooses_by_a_vector(node: Any) -> bool:
    return calls(node, "prim.if_then_else") and lanes_of(node.args[0]) > 1
