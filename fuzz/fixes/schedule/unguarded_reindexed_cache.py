"""reindex_cache_read and reindex_cache_write copy a block's loops but leave out its predicate.

The copy then reads or writes outside the buffer.
"""

from typing import Any

from tvm import sym
from tvm.ir import Range

from fuzz.fixes.kit import after_in_place
from fuzz.fixes.schedule._editing import (
    add_guard,
    block_sref,
    clauses_of,
    loops_around,
    realisation,
)

ENTRY = "5e1037"
FAULT = "src/s_tir/schedule/primitive/cache_read_write.cc", "MakeReindexCacheStage"


@after_in_place("tvm.s_tir.schedule.schedule:Schedule.reindex_cache_read")
@after_in_place("tvm.s_tir.schedule.schedule:Schedule.reindex_cache_write")
def within_its_domain(stage: Any, schedule: Any, block: Any, *_: Any, **__: Any) -> bool:
    if not clauses_of(realisation(block_sref(schedule, block)).predicate):
        return False
    sref, analyzer = schedule.get_sref(stage), sym.Analyzer()
    for loop in loops_around(sref):
        analyzer.bind(loop.loop_var, Range.from_min_extent(loop.min, loop.extent))
    bounds = [
        bound
        for axis, value in zip(sref.stmt.iter_vars, realisation(sref).iter_values, strict=True)
        for bound in (axis.dom.min <= value, value < axis.dom.min + axis.dom.extent)
        if not analyzer.can_prove(bound)
    ]
    if bounds:
        add_guard(schedule, sref, bounds)
    return bool(bounds)
