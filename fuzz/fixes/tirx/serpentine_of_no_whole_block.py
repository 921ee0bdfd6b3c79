"""TIRx's serpentine tile scheduler divides by its number of whole blocks, which may be 0."""

from typing import Any

from fuzz.fixes.kit import around

ENTRY = "622fce"
FAULT = (
    "python/tvm/backend/cuda/lang/tile_scheduler.py",
    "ClusterPersistentScheduler2D._update_serpentine",
)


@around(
    "tvm.backend.cuda.lang.tile_scheduler:ClusterPersistentScheduler2D._update_serpentine",
    when=lambda scheduler, *_: isinstance(scheduler._M_BLOCKS, int) and not scheduler._M_BLOCKS,
)
def row_by_row(usual: Any, scheduler: Any, tile: Any, set_tile: Any) -> None:
    set_tile(tile // scheduler._N_TILE_COLS, tile % scheduler._N_TILE_COLS)
