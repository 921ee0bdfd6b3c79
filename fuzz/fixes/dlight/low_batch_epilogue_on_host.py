"""LowBatchGEMV takes the copy that unpads its product for the epilogue, and schedules only that.

A real epilogue that broadcasts cannot be inlined there. It runs on the host, over device pointers.
"""

from typing import Any

from tvm.s_tir import dlight

from fuzz.fixes.dlight._rules import long_axes, thread_axis_of, variables_of_region
from fuzz.fixes.kit import after_in_place

ENTRY = "3c23ea"
FAULT = "python/tvm/s_tir/dlight/gpu/low_batch_gemv.py", "LowBatchGEMV.sch_inner_reduction"


@after_in_place("tvm.s_tir.dlight.gpu.low_batch_gemv:LowBatchGEMV.sch_inner_reduction")
def with_threads_of_its_own(_: Any, rule: Any, sch: Any, *__: Any) -> bool:
    last = sch.get_child_blocks(dlight.analysis.get_root_block(sch))[-1]
    block, loops = sch.get(last), sch.get_loops(last)
    axes = {axis.var for axis in long_axes(block)}
    broadcasts = any(not axes <= variables_of_region(read) for read in block.reads)
    if not broadcasts or any(thread_axis_of(sch.get(each)) for each in loops):
        return False
    blocks, threads = sch.split(sch.fuse(*loops), [None, 32])
    sch.bind(blocks, "blockIdx.x")
    sch.bind(threads, "threadIdx.x")
    return True
