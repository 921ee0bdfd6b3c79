"""The iterator analysis multiplies the divisors of a chain of divisions in the index's own type.

It then divides by the product, which has wrapped to 0.
"""

import math

from fuzz.fixes.scene import Scene
from fuzz.fixes.simplifier._integers import Integers, asks, divisors_in_a_row, largest

ENTRY = "5ec640"
FAULT = "src/sym/iter_affine_map.cc", "IterMapRewriter::SplitFloorDivConst"
STEPS = ("Analyzer", "CompactBufferAllocation", "FlattenBuffer")
_DIVISIONS = ("FloorDiv", "FloorMod")


def holds(scene: Scene) -> bool:
    return asks(scene, "iter_map_simplify") and any(
        len(divisors := divisors_in_a_row(each, _DIVISIONS)) > 1
        and abs(math.prod(divisors)) > largest(each)
        for each in Integers(scene).nodes(*_DIVISIONS)
    )
