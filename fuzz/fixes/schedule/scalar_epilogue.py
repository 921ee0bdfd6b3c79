"""`rfactor` takes any block that has no loop around it for its own (apache/tvm#20061).

So dlight's Reduction fails on a reduction to a scalar that has an epilogue, such as a mean.
"""

from typing import Any

from fuzz.fixes.kit import around
from fuzz.fixes.schedule._editing import scope_sref, stages_in

ENTRY = "45f97c"
FAULT = "src/s_tir/schedule/primitive/reduction.cc", "BlockReplacer::VisitStmt_"


def _bare_blocks(schedule: Any, loop: Any, *_: Any, **__: Any) -> list[Any]:
    scope = scope_sref(schedule.get_sref(loop)).stmt
    return [stage.block.name_hint for stage, loops in stages_in(scope.body) if not loops]


@around("tvm.s_tir.schedule.schedule:Schedule.rfactor", when=_bare_blocks)
def under_unit_loops(rfactor: Any, schedule: Any, loop: Any, *rest: Any, **options: Any) -> Any:
    for name in _bare_blocks(schedule, loop):
        schedule.add_unit_loop(schedule.get_sblock(name))
    return rfactor(schedule, loop, *rest, **options)
