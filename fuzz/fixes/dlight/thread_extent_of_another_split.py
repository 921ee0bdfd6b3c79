"""MetaSchedule's CrossThreadReduction takes the trace's first split for the one that made a loop.

If it was another, the rule indexes past the end of its factors. That needs two reductions which
share their threads, and a later one that was split first, as in attention.
"""

from typing import Any

from fuzz.fixes.scene import Scene

ENTRY = "403c33"
FAULT = "src/s_tir/meta_schedule/schedule_rule/cross_thread_reduction.cc", "GetLoopRVExtentSource"
STEPS = ("MetaSchedule",)


def holds(scene: Scene) -> bool:
    def shares_threads_before_another(function: Any) -> bool:
        blocks = [node for node in function.walk() if node.tag == "SBlock"]
        reductions = [block for block in blocks if block.init is not None]
        return len(reductions) >= 3

    is_out_of_range = (
        "IndexError" in str(scene.failure) and "out of bounds" in scene.failure.message
    )
    return is_out_of_range and any(map(shares_threads_before_another, scene.before.values()))
