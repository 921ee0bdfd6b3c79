"""A write cache for a block that adds to its result starts with nothing in it.

That is right where the block has its own first value. After blockize, that lies outside the scope.
"""

from typing import Any

from tvm import tirx
from tvm.s_tir import SBlockRealize

from fuzz.fixes.kit import after_in_place, nodes, rewrite
from fuzz.fixes.schedule._editing import (
    block_sref,
    block_with,
    in_sequence,
    loop_with,
    loops_around,
    realisation,
    replace_block,
    replace_statement,
    scope_sref,
    stages_in,
    substituted,
)

ENTRY = "a67444"
FAULT = ("src/s_tir/schedule/primitive/cache_read_write.cc", "CacheWrite")


@after_in_place("tvm.s_tir.schedule.schedule:Schedule.cache_write")
@after_in_place("tvm.s_tir.schedule.schedule:Schedule.reindex")
@after_in_place("tvm.s_tir.schedule.schedule:Schedule.reindex_cache_write")
def filled_first(stage: Any, schedule: Any, block: Any, *_: Any, **__: Any) -> bool:
    back, update = schedule.get_sref(stage), block_sref(schedule, block).stmt
    scope, cache = scope_sref(back), back.stmt.reads[0].source
    writers = [
        each
        for each, _ in stages_in(scope.stmt.body)
        if any(region.source.same_as(cache) for region in each.block.writes)
    ]
    is_updated = all(
        cache in {each.source for each in way} for way in (update.reads, update.writes)
    )
    if update.init is not None or not is_updated or writers[1:]:
        return False
    replace_block(schedule, scope, body=in_sequence([_reversed_copy(back), scope.stmt.body]))
    return True


@after_in_place("tvm.s_tir.schedule.schedule:Schedule.write_at")
def filled_at_each_turn(
    stage: Any, schedule: Any, loop: Any, block: Any, *_: Any, **__: Any
) -> bool:
    back, update = schedule.get_sref(stage), block_sref(schedule, block).stmt
    cache, at = back.stmt.reads[0].source, schedule.get_sref(loop).stmt
    inner = (each for each, _ in stages_in(at.body) if not each.block.same_as(back.stmt))
    writers = [each for each in inner if any(r.source.same_as(cache) for r in each.block.writes)]
    is_read = any(region.source.same_as(cache) for region in update.reads)
    if update.init is not None or not is_read or writers[1:]:
        return False
    body = in_sequence([_reversed_copy(back, with_loops=False), at.body])
    replace_statement(schedule, scope_sref(back), at, loop_with(at, body=body))
    return True


def _reversed_store(store: Any) -> Any:
    load = store.value
    return tirx.BufferStore(load.source, tirx.BufferLoad(store.buffer, store.indices), load.indices)


def _reversed_copy(sref: Any, *, with_loops: bool = True) -> Any:
    """With variables of its own."""
    block, loops, old = sref.stmt, loops_around(sref) * with_loops, realisation(sref)
    every_loop = (*loops, *nodes(block.body, tirx.For))
    variables = [*(each.loop_var for each in every_loop), *(each.var for each in block.iter_vars)]
    new = {each: tirx.Var(each.name, each.ty) for each in variables}
    copy = block_with(
        block,
        iter_vars=[
            tirx.IterVar(each.dom, new[each.var], each.iter_type) for each in block.iter_vars
        ],
        reads=substituted(block.writes, new),
        writes=substituted(block.reads, new),
        name_hint=f"{block.name_hint}_start",
        body=substituted(rewrite(block.body, tirx.BufferStore, _reversed_store), new),
    )
    nest = SBlockRealize(substituted(old.iter_values, new), substituted(old.predicate, new), copy)
    for loop in reversed(loops):
        nest = loop_with(loop, loop_var=new[loop.loop_var], body=nest)
    return nest
