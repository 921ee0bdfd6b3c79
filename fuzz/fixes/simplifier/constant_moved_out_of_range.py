"""The simplifier moves a constant across a comparison, and adds it to another in their own type.

It fails where that sum does not fit, as for `x - 2**28 >= min(y, 2**31 - 64)`. In int64 it wraps
in silence, as where it negates the least value.
"""

import itertools
import re

from fuzz.fixes.scene import Scene
from fuzz.fixes.simplifier._integers import Integers, constant

ENTRY = "f7f935"
FAULT = "src/sym/rewrite_simplify.cc", "RewriteSimplifier::Impl::ApplyRewriteRules(LT)"
STEPS = ("Analyzer", "StmtSimplify", "CompactBufferAllocation", "FlattenBuffer", "RemoveAssume")

_SUMS = ("Add", "Sub", "Mul")


def holds(scene: Scene) -> bool:
    refused = re.search(r"Literal value -?(\d+) exceeds range", scene.failure.message)
    comparisons = list(Integers(scene).nodes("LT", "LE", "GT", "GE", "EQ", "NE"))
    if "Minuend" in scene.failure.message:  # It has taken an unsigned constant from 0.
        return any("uint" in str(each.a.ty.dtype) for each in comparisons)
    if refused is None:
        sides = (pair for each in comparisons for pair in ((each.a, each.b), (each.b, each.a)))
        is_wrong = scene.failure.mismatch is not None
        return is_wrong and any(constant(a) == -(2**63) and b.tag in _SUMS for a, b in sides)
    # The sum is off by one where a comparison is made strict.
    return any(
        abs(abs(constant(a)) + abs(constant(b)) - int(refused[1])) <= 1
        for each in comparisons
        for a, b in itertools.product(each.a.walk(), each.b.walk())
    )
