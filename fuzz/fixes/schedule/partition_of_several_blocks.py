"""loop_partition segfaults on a loop that holds more than one block.

To name the parts it looks for one block, and takes whatever else it meets for a loop.
"""

from fuzz.fixes.scene import Scene
from fuzz.fixes.schedule._scenes import bad_call, has_crashed

ENTRY = "3fb181"
FAULT = "src/s_tir/schedule/primitive/loop_transformation.cc", "get_sblock_name"
STEPS = ("schedule",)


def holds(scene: Scene) -> bool:
    if not (has_crashed(scene) and (call := bad_call(scene, "loop_partition"))):
        return False
    body = call.arguments["loop"]
    while body.tag == "For":
        body = body.body
    return bool(body.tag != "SBlockRealize")
