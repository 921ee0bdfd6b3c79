"""TIRx's functions of tiles in registers view a tile's data from 0, whatever its `elem_offset`."""

from typing import Any

from tvm.tirx.layout import Axis, TileLayout

from fuzz.fixes.kit import around

ENTRY = "85e0a4"
FAULT = ("python/tvm/backend/cuda/tile_primitive/elementwise/reg.py", "_make_views_meta")


def _moved(layout: Any, start: Any) -> Any:
    offsets, memory = dict(layout.offset), Axis.get("m")
    offsets[memory] = offsets.get(memory, 0) + start
    return TileLayout.from_iters(list(layout.shard), list(layout.replica), offsets)


@around(
    "tvm.backend.cuda.tile_primitive.elementwise.reg:_make_views_meta",
    when=lambda layouts, _: any(getattr(each.source.elem_offset, "value", 1) for each in layouts),
)
def from_their_starts(usual: Any, layouts: Any, size: int) -> Any:
    return usual({key: _moved(each, key.source.elem_offset) for key, each in layouts.items()}, size)
