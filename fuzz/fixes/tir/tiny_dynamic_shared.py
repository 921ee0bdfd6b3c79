"""MergeSharedMemoryAllocations loses shared buffers of at most 32 bits.

It gives offsets only to the buffers on its free lists, and never puts one that small on a list.
That hits dynamic shared memory, and static shared memory under `merge_static_smem`.
"""

import math
from typing import Any

import tvm
from tvm import tirx

from fuzz.fixes.codegen._enlarging import with_enlarged_buffers
from fuzz.fixes.kit import before_pass, nodes

ENTRY = "42fe16"
FAULT = "src/s_tir/transform/merge_shared_memory_allocations.cc", "SharedMemoryRewriter::Free"

_LOST_BITS = 32


@before_pass("tvm.s_tir.transform:MergeSharedMemoryAllocations")
def large_enough(func: Any) -> Any:
    merges_static = dict(tvm.transform.PassContext.current().config).get("tirx.merge_static_smem")
    buffers, sizes = [each.buffer for each in nodes(func, tirx.AllocBuffer)], {}
    for scope in ("shared.dyn", "shared") if merges_static else ("shared.dyn",):
        merged = [buffer for buffer in buffers if buffer.scope() == scope]
        # A lone buffer is not merged.
        for buffer in merged if merged[1:] else ():
            dtype = tvm.DataType(str(buffer.dtype))
            enough = _LOST_BITS // (dtype.bits * dtype.lanes) + 1
            is_constant = all(isinstance(extent, tirx.IntImm) for extent in buffer.shape)
            if is_constant and math.prod(map(int, buffer.shape)) < enough:
                sizes[buffer] = enough
    return with_enlarged_buffers(func, sizes)
