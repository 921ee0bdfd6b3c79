"""With merge_static_smem, a buffer takes the place of one that other threads are still reading.

MergeSharedMemoryAllocations frees a buffer at its last access, even within the statement that first
writes the next. ThreadSync has run by then, and took static buffers for separate memory.
"""

from typing import Any

import tvm
from tvm import tirx

from fuzz.fixes.kit import after_pass, before_pass, buffer_of, rewrite
from fuzz.fixes.tir._barriers import is_store, shared_storage, with_barriers
from fuzz.fixes.tir._statements import loads_and_stores

ENTRY = "3ba1c2"
FAULT = "src/s_tir/transform/merge_shared_memory_allocations.cc", "SharedMemoryRewriter::PlanMemory"

_KEPT = "kept_alive"


@before_pass("tvm.s_tir.transform:MergeSharedMemoryAllocations")
def separate_lives(function: Any) -> Any:
    if not tvm.transform.PassContext.current().config.get("tirx.merge_static_smem", False):
        return function
    storage = {
        key: each for key, each in shared_storage(function).items() if key.scope() == "shared"
    }
    lives: dict[Any, list[int]] = {}
    accesses = loads_and_stores(function)
    for time, access in enumerate(accesses):
        if buffer_of(access) in storage:
            lives.setdefault(storage[buffer_of(access)], []).append(time)

    def may_be_merged(first: Any, second: Any) -> bool:
        one, other = (lives[storage[buffer_of(each)]] for each in (first, second))
        return (is_store(first) or is_store(second)) and (one[-1] < other[0] or other[-1] < one[0])

    def outlived(store: Any) -> Any:
        """No barrier fits inside a statement, so what it reads has to live a little longer."""
        loads = [each for each in loads_and_stores(store)[:-1] if each.source in storage]
        last = [each for each in loads if store.buffer in storage and may_be_merged(each, store)]
        uses = [tirx.AttrStmt(0, _KEPT, 0, tirx.Evaluate(each)) for each in last]
        return tirx.SeqStmt([store, *uses]) if uses else store

    if len(lives) < 2:
        return function
    return rewrite(with_barriers(function, storage, may_be_merged), tirx.BufferStore, outlived)


@after_pass("tvm.s_tir.transform:MergeSharedMemoryAllocations")
def drop_uses(function: Any) -> Any:
    return rewrite(
        function, tirx.AttrStmt, lambda a: tirx.Evaluate(0) if a.attr_key == _KEPT else a
    )
