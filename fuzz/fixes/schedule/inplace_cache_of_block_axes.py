"""cache_inplace copies the block's region as the block states it, in terms of its own axes.

The copies stand beside the block, where those axes are undefined and its predicate does not hold.
"""

from typing import Any

from tvm import tirx
from tvm.s_tir import SBlockRealize

from fuzz.fixes.kit import after_in_place
from fuzz.fixes.schedule._editing import (
    block_sref,
    clauses_of,
    loops_around,
    realisation,
    replace_statement,
    scope_sref,
    substituted,
)

ENTRY = "db8bdc"
FAULT = "src/s_tir/schedule/primitive/cache_read_write.cc", "CacheInplace"


@after_in_place("tvm.s_tir.schedule.schedule:Schedule.cache_inplace")
def in_terms_of_loops(copies: Any, schedule: Any, block: Any, *_: Any, **__: Any) -> bool:
    sref = block_sref(schedule, block)
    cached, depth = realisation(sref), len(loops_around(sref))
    values = dict(zip((e.var for e in sref.stmt.iter_vars), cached.iter_values, strict=True))
    if not (values or clauses_of(cached.predicate)):
        return False
    for copy in map(schedule.get_sref, copies):
        old, own = realisation(copy), loops_around(copy)[depth:]
        bindings = [substituted(each, values) for each in old.iter_values]
        nest = SBlockRealize(bindings, cached.predicate, old.block)
        for loop in reversed(own):
            extent = substituted(loop.extent, values)
            nest = tirx.For(loop.loop_var, loop.min, extent, loop.kind, nest)
        replace_statement(schedule, scope_sref(copy), own[0] if own else old, nest)
    return True
