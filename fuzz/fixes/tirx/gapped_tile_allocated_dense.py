"""LowerTIRx allocates a tile by its shape, though its layout leaves gaps and so reaches further.

It goes by the layout only where that has a thread's axis.
"""

from typing import Any

from tvm import tirx
from tvm.tirx.layout import TileLayout

from fuzz.fixes.kit import before_pass, rewrite
from fuzz.fixes.tirx._layouts import allocated_with

ENTRY = "833b7f"
FAULT = ("src/tirx/transform/lower_tirx_cleanup.cc", "LayoutApplier::GetFlattenedBuffer")


@before_pass("tvm.tirx.transform:LowerTIRx")
def as_a_view_of_its_span(function: Any) -> Any:
    def edited(allocation: Any) -> Any:
        tile = allocation.buffer
        if not isinstance(tile.layout, TileLayout):
            return allocation
        if not all(each.axis.is_memory() for each in tile.layout.shard):
            return allocation
        span, size = tile.layout.span(), tile.layout.size()
        if not all(isinstance(each, tirx.IntImm) for each in (span, size)) or span <= size:
            return allocation
        return allocated_with(tile, span)

    return rewrite(function, tirx.AllocBuffer, edited)
