"""TIRx's serpentine tile scheduler leaves out the last rows, if columns are left over too.

It gives tile (0, 0) in place of each, so a persistent kernel never computes those results.
"""

from typing import Any

from tvm import tirx

from fuzz.fixes.kit import around

ENTRY = "7972b9"
FAULT = (
    "python/tvm/backend/cuda/lang/tile_scheduler.py",
    "ClusterPersistentScheduler2D._update_serpentine",
)


def has_both_strips(scheduler: Any, *_: Any) -> bool:
    counts = (
        scheduler._RESIDUAL_M,
        scheduler._RESIDUAL_N,
        scheduler._M_BLOCKS,
        scheduler._N_BLOCKS,
    )
    return all(each for each in counts if isinstance(each, int))


@around(
    "tvm.backend.cuda.lang.tile_scheduler:ClusterPersistentScheduler2D._update_serpentine",
    when=has_both_strips,
)
def with_the_bottom_strip(usual: Any, scheduler: Any, tile: Any, set_tile: Any) -> None:
    right = scheduler._M_TILE_ROWS * scheduler._RESIDUAL_N
    beyond, rows = tile - scheduler._FULL_BLOCK_TILES - right, tirx.max(scheduler._RESIDUAL_M, 1)
    top = scheduler._M_BLOCKS * scheduler._l2_group_size

    def set_either(row: Any, column: Any) -> None:
        set_tile(
            tirx.Select(beyond >= 0, top + beyond % rows, row),
            tirx.Select(beyond >= 0, beyond // rows, column),
        )

    usual(scheduler, tile, set_either)
