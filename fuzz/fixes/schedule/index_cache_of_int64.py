"""cache_index makes loops of int32 for its stages, and binds their axes of int64 to them."""

from typing import Any

from tvm.s_tir import SBlockRealize

from fuzz.fixes.kit import after_in_place
from fuzz.fixes.schedule._editing import realisation, replace_statement, scope_sref

ENTRY = "d28679"
FAULT = "src/s_tir/schedule/primitive/cache_index.cc", "MakeIndexCacheStage"


@after_in_place("tvm.s_tir.schedule.schedule:Schedule.cache_index")
def bound_in_their_own_type(stages: Any, schedule: Any, *_: Any, **__: Any) -> bool:
    has_cast = False
    for sref in map(schedule.get_sref, stages):
        old = realisation(sref)
        pairs = [*zip(sref.stmt.iter_vars, old.iter_values, strict=True)]
        if any(axis.var.ty != value.ty for axis, value in pairs):
            values = [value.astype(axis.var.ty.dtype) for axis, value in pairs]
            new = SBlockRealize(values, old.predicate, old.block)
            replace_statement(schedule, scope_sref(sref), old, new)
            has_cast = True
    return has_cast
