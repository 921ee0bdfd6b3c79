"""The simplifier moves a constant across a comparison, and adds it to another in their own type.

It fails where that sum does not fit, as for `x - 2**28 >= min(y, 2**31 - 64)`.
"""

import itertools
import re

from fuzz.fixes.scene import Scene
from fuzz.fixes.simplifier._integers import Integers, constant

ENTRY = "f7f935"
FAULT = "src/sym/rewrite_simplify.cc", "RewriteSimplifier::Impl::ApplyRewriteRules(LT)"
STEPS = ("Analyzer", "StmtSimplify", "CompactBufferAllocation", "FlattenBuffer", "RemoveAssume")


def holds(scene: Scene) -> bool:
    refused = re.search(r"Literal value -?(\d+) exceeds range", scene.failure.message)
    # The sum is off by one where a comparison is made strict.
    return refused is not None and any(
        abs(abs(constant(a)) + abs(constant(b)) - int(refused[1])) <= 1
        for each in Integers(scene).nodes("LT", "LE", "GT", "GE")
        for a, b in itertools.product(each.a.walk(), each.b.walk())
    )
