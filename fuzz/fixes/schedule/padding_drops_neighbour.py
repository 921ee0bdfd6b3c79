"""decompose_padding rebuilds the loops around its block as if they held nothing else.

Any other block in them, such as the copy that writes the result back, is deleted.
"""

from fuzz.fixes.scene import Scene
from fuzz.fixes.schedule._scenes import bad_call, lost_blocks, sharing_its_loops

ENTRY = "c7ade8"
FAULT = "src/s_tir/schedule/primitive/decompose_padding.cc", "CreateInBoundBlock"
STEPS = ("schedule",)


def holds(scene: Scene) -> bool:
    if not (call := bad_call(scene, "decompose_padding")):
        return False
    return bool({*lost_blocks(call)} & {*sharing_its_loops(call.arguments["block"], call.before)})
