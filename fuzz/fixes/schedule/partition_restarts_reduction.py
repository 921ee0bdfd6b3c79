"""loop_partition makes each part of a reduction loop start a reduction of its own.

Every part then resets the result, and only the terms of the last are kept.
"""

from typing import Any

from tvm import tirx
from tvm.ir import Range

from fuzz.fixes.kit import around
from fuzz.fixes.schedule._editing import replace_block, stages_in

ENTRY = "64c2bc"
FAULT = "src/s_tir/schedule/primitive/loop_transformation.cc", "BlockMutator::VisitStmt_"


def _reductions_over(schedule: Any, loop: Any, *_: Any, **__: Any) -> list[tuple[Any, int]]:
    """Each block, with the place of the axis that is bound to the loop."""
    statement = schedule.get(loop)
    return [
        (realize.block, n)
        for realize, _ in stages_in(statement.body)
        for n, axis in enumerate(realize.block.iter_vars)
        if axis.iter_type == axis.CommReduce and realize.iter_values[n].same_as(statement.loop_var)
        if realize.block.init is not None
    ]


@around("tvm.s_tir.schedule.schedule:Schedule.loop_partition", when=_reductions_over)
def starting_once(partition: Any, schedule: Any, loop: Any, *rest: Any, **options: Any) -> Any:
    starts = [block.iter_vars[n].dom.min for block, n in _reductions_over(schedule, loop)]
    parts = partition(schedule, loop, *rest, **options)
    for part in parts:
        for start, (block, n) in zip(starts, _reductions_over(schedule, part), strict=True):
            axes, old = [*block.iter_vars], block.iter_vars[n]
            axes[n] = tirx.IterVar(
                Range(start, old.dom.min + old.dom.extent), old.var, old.iter_type
            )
            replace_block(schedule, schedule.get_sref(block), iter_vars=axes)
    return parts
