"""reindex copies all that a padded read spans, with no guard, and so reads outside its source."""

from fuzz.fixes.scene import Scene
from fuzz.fixes.schedule._scenes import bad_call, reads_conditionally

ENTRY = "1f9922"
FAULT = "src/s_tir/schedule/primitive/cache_read_write.cc", "MakeReIndexStage"
STEPS = ("schedule",)


def holds(scene: Scene) -> bool:
    call = bad_call(scene, "reindex")
    if not call or "read out of bounds" not in scene.failure.message:
        return False
    return bool(reads_conditionally(call.arguments["block"]))
