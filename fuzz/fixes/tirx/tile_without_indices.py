"""TIRx's reduction in registers indexes a buffer with no indices where a thread has one element.

The thread's view of such a tile has one axis, but the map of its axes says that it has none.
"""

from typing import Any

from fuzz.fixes.kit import after

ENTRY = "1cedd2"
FAULT = "python/tvm/backend/cuda/tile_primitive/reduction/utils.py", "_build_local_dim_map"


@after("tvm.backend.cuda.tile_primitive.reduction.utils:_build_local_dim_map")
def with_one_axis(places: dict[int, int | None], *_: Any) -> dict[int, int | None]:
    return places | {0: 0} if set(places.values()) == {None} else places
