"""The simplifier joins two divisions into one, and multiplies their divisors in int32.

Where the product wraps, it divides by zero or by another number.
"""

import math

from fuzz.fixes.scene import Scene
from fuzz.fixes.simplifier._integers import Integers, asks, divisors_in_a_row, largest

ENTRY = "fd90d1"
FAULT = "src/sym/rewrite_simplify.cc", "RewriteSimplifier::Impl::VisitExpr_(FloorDivNode)"
STEPS = (
    *("Analyzer", "StmtSimplify", "FlattenBuffer", "IR construction"),
    *("HoistExpression", "HoistIfThenElse", "HoistIfThenElseBasic", "RemoveAssume"),
)


def holds(scene: Scene) -> bool:
    return asks(scene, "simplify", "rewrite_simplify", "canonical_simplify") and any(
        len(divisors := divisors_in_a_row(each, (each.tag,))) > 1
        and min(divisors) > 0
        and math.prod(divisors) > largest(each)
        for each in Integers(scene).nodes("FloorDiv", "Div")
    )
