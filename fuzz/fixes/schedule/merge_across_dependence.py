"""merge checks no dependences.

It joins loops although one reads what the other has yet to write.
"""

from fuzz.fixes.scene import Scene
from fuzz.fixes.schedule._scenes import (
    bad_call,
    blocks_in,
    has_crashed,
    path_to,
    read_by,
    written_by,
)

ENTRY = "7e7e69"
FAULT = "src/s_tir/schedule/primitive/loop_transformation.cc", "Merge"
STEPS = ("schedule",)


def holds(scene: Scene) -> bool:
    if has_crashed(scene) or not (call := bad_call(scene, "merge")):
        return False
    first, last = call.arguments["loops"][0], call.arguments["loops"][-1]
    around = [each for each in path_to(first, call.before) if each.tag == "SBlock"]
    blocks, moved = blocks_in(around[-1]), blocks_in(first)
    # The first loop moves down to the last, past whatever lies between them.
    passed = blocks[blocks.index(moved[-1]) + 1 : blocks.index(blocks_in(last)[-1]) + 1]
    is_needed = written_by(*moved) & (read_by(*passed) | written_by(*passed))
    return bool(is_needed or read_by(*moved) & written_by(*passed))
