"""MetaSchedule's CrossThreadReduction moves a reduction under a loop that its consumer reduces.

It counts the spatial loops of the producer alone, which has more where it keeps its reduced axes,
as the mean in a variance does. The consumer's loops then are no chain, and `reorder` refuses them.
"""

from typing import Any

from fuzz.fixes.scene import Scene

ENTRY = "546897"
FAULT = "src/s_tir/meta_schedule/schedule_rule/cross_thread_reduction.cc", "GetComputePosition"
STEPS = ("MetaSchedule",)
_SPATIAL = 0


def _leading_spatial_axes(block: Any) -> int:
    return next(n for n, axis in enumerate(block.iter_vars) if axis.iter_type != _SPATIAL)


def holds(scene: Scene) -> bool:
    def has_such_a_pair(function: Any) -> bool:
        blocks = [node for node in function.walk() if node.tag == "SBlock"]
        reductions = [b for b in blocks if any(axis.iter_type != _SPATIAL for axis in b.iter_vars)]
        counts = [*map(_leading_spatial_axes, reductions)]
        return any(first > later for n, first in enumerate(counts) for later in counts[n + 1 :])

    is_no_chain = "loops are not in a chain" in scene.failure.message
    return is_no_chain and any(map(has_such_a_pair, scene.before.values()))
