"""ThreadSync plans barriers by a statement's address, which its unrolled copies can share.

So the barrier that one copy needs is also put before a copy under a condition, and refused there.
"""

from collections import Counter
from typing import Any

from tvm import tirx

from fuzz.fixes.kit import before_pass, buffer_of, nodes, rewrite
from fuzz.fixes.tir._statements import loads_and_stores

ENTRY = "81c4d6"
FAULT = "src/s_tir/transform/thread_storage_sync.cc", "ThreadSyncPlanner::Summarize"


@before_pass("tvm.s_tir.transform:ThreadSync")
def tell_copies_apart(function: Any, scope: str) -> Any:
    if all(each.buffer.scope() != scope for each in nodes(function, tirx.AllocBuffer)):
        return function
    uses = Counter(nodes(function, tirx.BufferStore))

    def as_new_node(store: Any) -> Any:
        if uses[store] > 1 and scope in {buffer_of(e).scope() for e in loads_and_stores(store)}:
            return tirx.BufferStore(store.buffer, store.value, store.indices)
        return store

    def with_own_stores(branch: Any) -> Any:
        return rewrite(branch, tirx.BufferStore, as_new_node)

    return rewrite(function, tirx.IfThenElse, with_own_stores)
