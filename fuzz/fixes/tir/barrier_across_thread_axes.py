"""ThreadSync omits the barrier where a write and a read share an index in the innermost thread
axis, though threads differ along another axis.
"""

from typing import Any

from fuzz.fixes.kit import after_pass, buffer_of
from fuzz.fixes.tir._barriers import (
    ThreadAxes,
    is_store,
    passes_for_one_thread,
    shared_storage,
    with_barriers,
)
from fuzz.fixes.tir._statements import loads_and_stores, thread_launches

ENTRY = "33b714"
FAULT = "src/s_tir/transform/thread_storage_sync.cc", "ThreadSyncPlanner::FindConflict"


@after_pass("tvm.s_tir.transform:ThreadSync")
def add_barriers(function: Any, scope: str) -> Any:
    storage = {key: each for key, each in shared_storage(function).items() if key.scope() == scope}
    if not storage:
        return function
    axes, short = ThreadAxes(function), set()
    for launch in thread_launches(function):
        # The stores whose index has some of the kernel's axes, but not this one.
        if axis := axes.of(launch.node.var):
            for store in filter(is_store, loads_and_stores(launch)):
                used = axes.of(store.indices) if store.buffer in storage else None
                if used and not axis <= used:
                    short.add(store)

    def conflict(first: Any, second: Any) -> bool:
        is_one_buffer = storage[buffer_of(first)].same_as(storage[buffer_of(second)])
        is_short = first in short or second in short
        return is_short and is_one_buffer and passes_for_one_thread(first, second)

    return with_barriers(function, storage, conflict) if short else function
