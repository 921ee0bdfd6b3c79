"""GEMV assumes that an epilogue which broadcasts has two loops of its own.

It has fewer after a slice to one row, and where a symbolic extent leaves one result to each block
of threads.
"""

from typing import Any

from tvm.s_tir import dlight

from fuzz.fixes.dlight._rules import GEMV_SCHEDULE, declines, gemv_tile, picks_one_row

ENTRY = "211e55"
FAULT = "python/tvm/s_tir/dlight/gpu/gemv.py", "GEMV.sch_inner_reduction"


@declines(GEMV_SCHEDULE)
def has_too_few_loops(rule: Any, sch: Any, target: Any, block: Any, _: Any, epilogue: Any) -> bool:
    if epilogue is None or not dlight.analysis.is_broadcast_epilogue(sch, block, epilogue.block_rv):
        return False
    is_slice = picks_one_row(sch.get(epilogue.block_rv), sch.get(block))
    return is_slice or gemv_tile(sch, target, block) == 1
