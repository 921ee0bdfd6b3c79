"""decompose_reduction drops each clause of a guard that names a reduced loop from the first store.

cache_write has sized its buffer by that guard, so the store goes past the buffer's end.
"""

from typing import Any

from fuzz.fixes.kit import after_in_place
from fuzz.fixes.legalize._helpers import constant_of
from fuzz.fixes.schedule._editing import guard_the_copy

ENTRY = "e1dddf"
FAULT = "src/s_tir/schedule/primitive/reduction.cc", "RemakePredicate"


@after_in_place("tvm.s_tir.schedule.schedule:Schedule.decompose_reduction")
def within_the_cache(start: Any, schedule: Any, *_: Any, **__: Any) -> bool:
    sref = schedule.get_sref(start)
    spans = {axis.var: constant_of(axis.dom.extent) for axis in sref.stmt.iter_vars}
    is_smaller = any(
        0 < (constant_of(extent) or 0) < (spans.get(each.min) or 0)
        for write in sref.stmt.writes
        for each, extent in zip(write.region, write.source.shape, strict=True)
    )
    return is_smaller and guard_the_copy(schedule, sref)
