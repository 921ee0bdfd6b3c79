"""GEMV fuses two spatial axes in the matrix's order at first, and in the result's order later.

Where those differ, the second stage reads partial sums that its thread never wrote.
"""

from typing import Any

from fuzz.fixes.dlight._rules import GEMV_SCHEDULE, declines, gemv_axes, gemv_tile

ENTRY = "621541"
FAULT = "python/tvm/s_tir/dlight/gpu/gemv.py", "GEMV.sch_inner_reduction"


@declines(GEMV_SCHEDULE)
def tile_spans_both(rule: Any, sch: Any, target: Any, block: Any, *_: Any) -> bool:
    axes, tile = gemv_axes(sch, block), gemv_tile(sch, target, block)
    if len(axes) != 2 or tile == 1 or axes[0].same_as(sch.get(block).iter_vars[0]):
        return False
    return bool(axes[1].dom.extent.value % tile)
