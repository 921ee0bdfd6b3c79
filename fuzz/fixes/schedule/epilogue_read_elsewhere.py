"""fuse_reduction_epilogue ignores the indices at which the epilogue reads the reduction.

So it moves elements, or writes outside a smaller output.
"""

from fuzz.fixes.scene import Scene
from fuzz.fixes.schedule._scenes import bad_call, reads_in_place

ENTRY = "40d336"
FAULT = "src/s_tir/schedule/primitive/compute_inline.cc", "ReductionEpilogueFuser"
STEPS = ("schedule",)


def holds(scene: Scene) -> bool:
    if not (call := bad_call(scene, "fuse_reduction_epilogue")):
        return False
    made = call.arguments["reduction_block"].body.buffer
    return not reads_in_place(call.arguments["epilogue_block"], made)
