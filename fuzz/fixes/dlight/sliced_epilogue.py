"""`reverse_compute_at` ignores an axis that the moved block reads at a constant index.

Where a fused slice keeps one row, the epilogue of Reduction or GEMV still runs in every block of
threads, and stores values that were never computed.
"""

from typing import Any

from tvm.s_tir import dlight

from fuzz.fixes.dlight._rules import GEMV_SCHEDULE, REDUCTION_LAYOUT, declines, picks_one_row

ENTRY = "312361"
FAULT = "src/s_tir/schedule/primitive/compute_at.cc", "UpdateBlockVarDomainAffine"


@declines(REDUCTION_LAYOUT)
def reduction_is_sliced(rule: Any, sch: Any, info: Any, *_: Any) -> bool:
    consumers = sch.get_consumers(info.block_rv)
    return any(picks_one_row(sch.get(each), sch.get(info.block_rv)) for each in consumers)


@declines(GEMV_SCHEDULE)
def product_is_sliced(rule: Any, sch: Any, target: Any, block: Any, _: Any, epilogue: Any) -> bool:
    if epilogue is None or dlight.analysis.is_broadcast_epilogue(sch, block, epilogue.block_rv):
        return False
    return picks_one_row(sch.get(epilogue.block_rv), sch.get(block))
