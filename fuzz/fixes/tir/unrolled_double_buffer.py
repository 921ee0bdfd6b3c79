"""ThreadSync lets any read follow a write to a double buffer, until the end of their loop.

Once that loop is unrolled, the next turn reads what was written with no barrier between.
"""

from fuzz.fixes.scene import Scene

ENTRY = "a98c8c"
FAULT = "src/s_tir/transform/thread_storage_sync.cc", "ThreadSyncPlanner::FindConflict"
STEPS = ("ThreadSync",)


def holds(scene: Scene) -> bool:
    looped = {each for loop in scene.nodes("For") for each in loop.walk()}
    writes = (each for each in scene.nodes("AttrStmt") if each.attr_key == "double_buffer_write")
    is_race = scene.failure.symptom is not None and scene.failure.symptom.kind == "race"
    return is_race and any(each not in looped for each in writes)
