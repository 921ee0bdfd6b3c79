"""ThreadSync holds a write only against earlier reads, and never against earlier writes.

So where a loop's turns write one shared element from different threads, either value may stay.
"""

from fuzz.fixes.scene import Scene

ENTRY = "5e86b0"
FAULT = "src/s_tir/transform/thread_storage_sync.cc", "ThreadSyncPlanner::Summarize"
STEPS = ("ThreadSync",)


def holds(scene: Scene) -> bool:
    return "shared write-write race" in str(scene.failure.symptom) and any(
        "shared" in store.buffer.ty.storage_scope
        and any(loop.loop_var in index.walk() for index in store.indices)
        and not any(
            each.tag == "TensorLoad" and each.source is store.buffer for each in loop.walk()
        )
        for loop in scene.nodes("For")
        for store in loop.body.walk()
        if store.tag == "BufferStore"
    )
