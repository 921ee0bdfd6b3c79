"""reindex looks only at a block's body, but gives its first value the same new indices.

So a reduction that starts from another element of that buffer reads the wrong one.
"""

from fuzz.fixes.scene import Scene
from fuzz.fixes.schedule._scenes import bad_call, loads_in

ENTRY = "62dc76"
FAULT = "src/s_tir/schedule/primitive/cache_read_write.cc", "ReIndexCollector"
STEPS = ("schedule",)


def holds(scene: Scene) -> bool:
    block = (call := bad_call(scene, "reindex")) and call.arguments["block"]
    if not (block and block.init):
        return False
    return any(
        first.source is later.source and first.indices != later.indices
        for first in loads_in(block.init)
        for later in loads_in(block.body)
    )
