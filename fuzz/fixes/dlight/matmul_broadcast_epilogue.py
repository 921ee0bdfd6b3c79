"""Matmul assumes that it can inline every epilogue into its write-back.

It cannot inline one that broadcasts the product to a larger shape, pads it, or picks one row of it,
nor any where the product is itself an output.
"""

from typing import Any

from tvm.s_tir import dlight

from fuzz.fixes.dlight._rules import (
    long_axes,
    picks_one_row,
    reads_from,
    reads_past_the_end,
    thread_axis_of,
    variables_of_region,
)
from fuzz.fixes.kit import around

ENTRY = "232f2b"
FAULT = "python/tvm/s_tir/dlight/gpu/matmul.py", "auto_inline_consumer_chain"


def _cannot_be_inlined(sch: Any, write_back: Any) -> bool:
    chain = [sch.get(each) for each in dlight.gpu.matmul._collect_consumers(sch, write_back)]
    producers = [sch.get(write_back), *chain]
    outputs = set(sch.mod[sch.func_working_on].params)
    if any(read.source in outputs for block in chain for read in reads_from(block, producers)):
        return True
    return any(picks_one_row(block, each) for block in chain for each in producers) or any(
        not {axis.var for axis in long_axes(block)} <= variables_of_region(read)
        or reads_past_the_end(block, read)
        for block in chain
        for read in reads_from(block, chain)
    )


@around("tvm.s_tir.dlight.gpu.matmul:auto_inline_consumer_chain", when=_cannot_be_inlined)
def in_a_kernel_of_its_own(_: Any, sch: Any, write_back: Any) -> None:
    def unbound() -> list[Any]:
        blocks = sch.get_child_blocks(dlight.analysis.get_root_block(sch))
        return [b for b in blocks if not any(thread_axis_of(sch.get(n)) for n in sch.get_loops(b))]

    dlight.gpu.matmul.auto_inline_consumers(sch, write_back)
    dlight.try_inline(sch, [dlight.gpu.matmul.get_sblock_info(sch, each) for each in unbound()])
    for block in unbound():
        loops = sch.get_loops(block) or [sch.add_unit_loop(block)]
        # No more threads than the product's own kernel has.
        blocks, threads = sch.split(sch.fuse(*loops), [None, 64])
        sch.bind(blocks, "blockIdx.x")
        sch.bind(threads, "threadIdx.x")
