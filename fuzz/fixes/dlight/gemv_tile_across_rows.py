"""GEMV asserts that the results of one block of threads make a rectangle (apache/tvm#20047).

With two spatial axes they do not, where a tile of 16 ends in the middle of a row.
"""

from typing import Any

from fuzz.fixes.dlight._rules import GEMV_SCHEDULE, declines, gemv_axes, gemv_tile

ENTRY = "bc1367"
FAULT = "python/tvm/s_tir/dlight/gpu/gemv.py", "GEMV.sch_inner_reduction"


@declines(GEMV_SCHEDULE)
def tile_ends_mid_row(rule: Any, sch: Any, target: Any, block: Any, *_: Any) -> bool:
    axes, tile = gemv_axes(sch, block), gemv_tile(sch, target, block)
    if len(axes) != 2 or tile == 1:
        return False
    rows, length = (axis.dom.extent.value for axis in axes)
    return bool(rows * length > tile and length % tile and tile % length)
