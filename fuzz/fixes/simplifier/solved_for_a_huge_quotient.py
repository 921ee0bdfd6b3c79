"""CompactBufferAllocation solves a condition for a dividend, and multiplies its bound in int32.

It fails where the divisor is so large that the product does not fit.
"""

import re

from fuzz.fixes.scene import Scene
from fuzz.fixes.simplifier._integers import Integers, constant

ENTRY = "ae6922"
FAULT = "src/s_tir/transform/ir_utils.cc", "ConditionalBoundsContext::TrySolveCondition"
STEPS = ("CompactBufferAllocation",)

_HUGE = 2**20


def holds(scene: Scene) -> bool:
    refused = re.search(r"Literal value -?(\d+) exceeds range", scene.failure.message)
    conditions = Integers(scene).nodes("LT", "LE", "GT", "GE")
    divisions = (each for node in conditions for each in node.walk() if each.tag == "FloorDiv")
    # Only a lone division: a row of them is another bug.
    divisors = {constant(each.b) for each in divisions if each.a.tag != "FloorDiv"}
    return refused is not None and any(
        divisor >= _HUGE and (int(refused[1]) + 1) % divisor <= 2 for divisor in divisors
    )
