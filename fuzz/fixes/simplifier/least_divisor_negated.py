"""To bound a quotient, the analysis of intervals negates a negative divisor in its own type.

That fails for the least int32.
"""

from fuzz.fixes.scene import Scene

ENTRY = "df88e1"
FAULT = "src/sym/int_set.cc", "Combine<Div>"
STEPS = ("CompactBufferAllocation",)


def holds(scene: Scene) -> bool:
    divisors = (each.b for each in scene.nodes("Div", "FloorDiv"))
    return "value 2147483648 exceeds" in scene.failure.message and any(
        each.tag == "IntImm" and each.value == -(2**31) for each in divisors
    )
