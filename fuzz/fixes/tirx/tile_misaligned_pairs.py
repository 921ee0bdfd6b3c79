"""TIRx's functions of tiles in shared memory move pairs of elements without regard to alignment.

They look only at a region's extents, so they fault where its rows start at an odd element,
and take the wrong element where its columns are not adjacent.
"""

from typing import Any

import numpy as np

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
    if not buffer.scope().startswith("shared"):
        return True
    # A swizzle keeps short runs together.
    layout = getattr(buffer.layout, "tile_layout", buffer.layout)
    # The first index may be a variable, and then its first two values stand for all.
    ranges = [range(low := getattr(a.min, "value", 0), low + int(a.extent)) for a in axes]
    ranges[0] = ranges[0] if hasattr(axes[0].min, "value") else range(min(2, int(buffer.shape[0])))
    flat = np.ravel_multi_index(np.ix_(*ranges), [int(each) for each in buffer.shape])
    digits = np.unravel_index(flat, [int(each.extent) for each in layout.shard])
    places = np.tensordot([int(each.stride) for each in layout.shard], digits, 1)
    places += sum(getattr(each, "value", 0) for each in layout.offset.values())
    runs = places.reshape(-1, width)
    return bool((runs == runs[:, :1] // width * width + np.arange(width)).all())
