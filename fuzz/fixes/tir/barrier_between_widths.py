"""ThreadSync takes equal indices for equal addresses, and so omits a barrier.

They are not, where buffers of different element sizes share storage: static buffers that
StorageRewrite has put in one place, or any two in dynamic shared memory.
"""

from typing import Any

import tvm

from fuzz.fixes.kit import after_pass, buffer_of
from fuzz.fixes.tir._barriers import passes_for_one_thread, shared_storage, with_barriers

ENTRY = "b64886"
FAULT = "src/s_tir/transform/thread_storage_sync.cc", "ThreadSyncPlanner::FindConflict"


@after_pass("tvm.s_tir.transform:ThreadSync")
def add_barriers(function: Any, scope: str) -> Any:
    storage = {key: each for key, each in shared_storage(function).items() if key.scope() == scope}

    def overlap_unevenly(first: Any, second: Any) -> bool:
        may_overlap = scope == "shared.dyn" or storage[first].same_as(storage[second])
        return may_overlap and _bits(first) != _bits(second)

    def conflict(first: Any, second: Any) -> bool:
        is_uneven = overlap_unevenly(buffer_of(first), buffer_of(second))
        return is_uneven and passes_for_one_thread(first, second)

    buffers = {each for each in storage if any(overlap_unevenly(each, b) for b in storage)}
    return with_barriers(function, buffers, conflict) if buffers else function


def _bits(buffer: Any) -> int:
    dtype = tvm.DataType(str(buffer.dtype))
    return int(dtype.bits * dtype.lanes)
