"""reindex puts its copy outside all the loops of its block.

Where compute_at has put the producer or the consumer inside them, the copy runs at the wrong time
and gives the wrong elements.
"""

from fuzz.fixes.scene import Scene
from fuzz.fixes.schedule._scenes import (
    bad_call,
    has_crashed,
    read_by,
    sharing_its_loops,
    written_by,
)

ENTRY = "26d54e"
FAULT = "src/s_tir/schedule/primitive/cache_read_write.cc", "ReIndex"
STEPS = ("schedule",)


def holds(scene: Scene) -> bool:
    if has_crashed(scene) or not (call := bad_call(scene, "reindex")):
        return False
    block = call.arguments["block"]
    others = sharing_its_loops(block, call.before)
    return bool(read_by(block) & written_by(*others) or written_by(block) & read_by(*others))
