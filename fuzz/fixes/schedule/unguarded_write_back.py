"""rfactor gives its last stage no predicate, though that stage keeps the spatial loops.

After a split of one of those that leaves a remainder, it writes past the end of the result.
"""

from typing import Any

from fuzz.fixes.kit import around
from fuzz.fixes.schedule._editing import (
    add_guard,
    block_sref,
    clauses_of,
    loops_around,
    reduction_variables,
    stages_in,
    substituted,
    variables_under,
)

ENTRY = "9cd999"
FAULT = "src/s_tir/schedule/primitive/reduction.cc", "BaseBlockCreator::CreateBlock"


def _spatial_clauses(schedule: Any, loop: Any, *_: Any, **__: Any) -> list[Any]:
    stages = [stage for stage, _ in stages_in(schedule.get(loop))]
    clauses = clauses_of(stages[0].predicate) if len(stages) == 1 else []
    return [each for each in clauses if not variables_under(each) & reduction_variables(stages[0])]


@around("tvm.s_tir.schedule.schedule:Schedule.rfactor", when=_spatial_clauses)
def with_the_guard(rfactor: Any, schedule: Any, loop: Any, *rest: Any, **options: Any) -> Any:
    clauses, factored = _spatial_clauses(schedule, loop), schedule.get(loop)
    [(stage, _)] = stages_in(factored)
    last = schedule.get_sref(schedule.get_child_blocks(loop)[0])
    dropped = reduction_variables(stage) - {factored.loop_var}
    kept = [each.loop_var for each in loops_around(last) if each.loop_var not in dropped]
    partial = rfactor(schedule, loop, *rest, **options)
    [consumer] = schedule.get_consumers(partial)
    last = block_sref(schedule, consumer)
    copies = dict(zip(kept, (each.loop_var for each in loops_around(last)), strict=True))
    add_guard(schedule, last, [substituted(each, copies) for each in clauses])
    return partial
