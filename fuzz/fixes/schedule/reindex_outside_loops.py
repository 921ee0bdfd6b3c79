"""reindex puts its copy outside all the loops of its block.

Where compute_at has put the producer or the consumer inside them, the copy runs at the wrong time
and gives the wrong elements.
"""

from typing import Any

from fuzz.fixes.kit import around
from fuzz.fixes.schedule._editing import block_sref, loops_around
from fuzz.fixes.schedule._fission import alone_in, handed_over_in_loops

ENTRY = "26d54e"
FAULT = "src/s_tir/schedule/primitive/cache_read_write.cc", "ReIndex"


def _is_handed_over(schedule: Any, block: Any, buffer: Any) -> bool:
    taken, given = handed_over_in_loops(block_sref(schedule, block))
    if not (taken or given):
        return False
    kind, _, copied = schedule._normalize_buffer_arg(schedule._normalize_block_arg(block), buffer)
    return copied in (taken if kind == "read" else given)


@around("tvm.s_tir.schedule.schedule:Schedule.reindex", when=_is_handed_over)
def in_its_own_loops(reindex: Any, schedule: Any, block: Any, buffer: Any) -> Any:
    sref = block_sref(schedule, block)
    with alone_in(schedule, sref, loops_around(sref)[0]):
        return reindex(schedule, block, buffer)
