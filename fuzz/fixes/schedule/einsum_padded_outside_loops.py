"""pad_einsum pads an operand before the loops, and unpads the result after them.

It does so even where compute_at has put the producer or the consumer inside them.
"""

from fuzz.fixes.scene import Scene
from fuzz.fixes.schedule._scenes import (
    bad_call,
    has_crashed,
    read_by,
    sharing_its_loops,
    written_by,
)

ENTRY = "01e653"
FAULT = "src/s_tir/schedule/primitive/pad_einsum.cc", "PadEinsum"
STEPS = ("schedule",)


def holds(scene: Scene) -> bool:
    if has_crashed(scene) or not (call := bad_call(scene, "pad_einsum")):
        return False
    block = call.arguments["block"]
    others = sharing_its_loops(block, call.before)
    return bool(read_by(block) & written_by(*others) or written_by(block) & read_by(*others))
