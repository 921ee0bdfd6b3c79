"""With a padding value, transform_layout rebuilds the loops around a block that writes the buffer.

It does so as if they held nothing else, and any other block in them is deleted.
"""

from fuzz.fixes.scene import Scene
from fuzz.fixes.schedule._scenes import bad_call, lost_blocks, sharing_its_loops

ENTRY = "ba7d67"
FAULT = (
    "src/s_tir/schedule/primitive/layout_transformation.cc",
    "TransformLayoutPlanner::FinalizeReplacementPlan",
)
STEPS = ("schedule",)


def holds(scene: Scene) -> bool:
    call = bad_call(scene, "transform_layout")
    if not call or call.arguments.get("pad_value") is None:
        return False
    return any(sharing_its_loops(each, call.before) for each in lost_blocks(call))
