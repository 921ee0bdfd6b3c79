"""TIRx's functions of tiles in registers view a tile's data from 0, whatever its `elem_offset`."""

from typing import Any

from fuzz.fixes.kit import around
from fuzz.fixes.tirx._layouts import start_of, starting_at

ENTRY = "85e0a4"
FAULT = ("python/tvm/backend/cuda/tile_primitive/elementwise/reg.py", "_make_views_meta")


@around(
    "tvm.backend.cuda.tile_primitive.elementwise.reg:_make_views_meta",
    when=lambda layouts, _: any(getattr(each.source.elem_offset, "value", 1) for each in layouts),
)
def from_their_starts(usual: Any, layouts: Any, size: int) -> Any:
    starts = {key: start_of(each) + key.source.elem_offset for key, each in layouts.items()}
    return usual({key: starting_at(each, starts[key]) for key, each in layouts.items()}, size)
