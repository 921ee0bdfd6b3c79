"""TIRx's functions of tiles in shared memory move pairs of elements without regard to alignment.

They look only at a region's extents, so they fault where its rows start at an odd element.
"""

from typing import Any

from tvm import sym
from tvm.tirx.layout import TileLayout

from fuzz.fixes.kit import after

ENTRY = "e0b070"
FAULT = "python/tvm/backend/cuda/tile_primitive/elementwise/smem.py", "_max_layout_vec"


@after("tvm.backend.cuda.tile_primitive.elementwise._common:pick_vec_chunk")
def one_at_a_time(
    choice: Any, spec: Any, call: Any, context: Any, plan: Any, *_: Any, **__: Any
) -> Any:
    width, packed = choice
    regions = [plan.dst, *(each.buf_region for each in plan.srcs if each.buf_region is not None)]
    if packed is None or all(_is_aligned(region, width) for region in regions):
        return choice
    return 1, None


def _is_aligned(region: Any, width: int) -> bool:
    buffer, axes = region.source, list(region.region)
    if not (buffer.scope().startswith("shared") and isinstance(buffer.layout, TileLayout)):
        return True
    # Rows are evenly spaced, so the first and its neighbour along each axis stand for them all.
    first = [axis.min for axis in axes]
    starts = [first] + [
        [*first[:n], first[n] + 1, *first[n + 1 :]]
        for n, axis in enumerate(axes[:-1])
        if int(axis.extent) > 1
    ]
    offsets = [buffer.layout.apply(*start, shape=list(buffer.shape))["m"] for start in starts]
    return all(sym.Analyzer().can_prove_equal(offset % width, 0) for offset in offsets)
