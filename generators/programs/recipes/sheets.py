"""A TIRx kernel that stages its tiles, makes some calls, and stores the first tile."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from generators.programs.recipes.layouts import Group, Tile, Window
from generators.programs.recipes.recipe import Inputs, Made
from generators.programs.recipes.tiles import SYNC, kernel

_PRELUDE = "from tvm.tirx.layout import ComposeLayout, R, warpid, wid_in_wg\n\n"
FLAG = (False, True)


class Form(NamedTuple):
    """How a layout orders the digits (outer rows, inner rows, outer columns, inner columns)."""

    order: tuple[int, ...] = (0, 1, 2, 3)
    step: int = 1
    pad: int = 0
    offset: int = 0
    # In shared memory alone.
    swizzled_bits: int = 0
    # The tile is a view of a larger buffer, from this element on.
    pooled_at: int | None = None


FORMS = {
    "rows": Form(),
    "columns": Form((2, 3, 0, 1)),
    "blocks": Form((0, 2, 1, 3)),
    "blocks by column": Form((2, 0, 1, 3)),
    "interleaved": Form((0, 1, 3, 2)),
    "padded by 1": Form(pad=1),
    "padded by 4": Form(pad=4),
    "strided": Form(step=2),
    "offset by 1": Form(offset=1),
    "offset by 8": Form(offset=8),
    "swizzled by 1": Form(swizzled_bits=1),
    "swizzled by 3": Form(swizzled_bits=3),
    "pooled": Form(pooled_at=16),
    "offset in a pool": Form(offset=8, pooled_at=0),
}


class Sheet:
    def __init__(self, d: Inputs, group: Group) -> None:
        self.d, self.group, self.tiles = d, group, list[Tile]()

    def add(self, tile: Tile, within: tuple[int, int]) -> Tile:
        self.d.tensor((self.group.teams, *tile.shape), tile.dtype, within)
        self.tiles.append(tile._replace(number=len(self.tiles)))
        return self.tiles[-1]

    def unknown_zero(self) -> str:
        """An index that TVM cannot see through. Ask for it after the last tile."""
        self.d.given(np.zeros((self.group.teams, 1)))
        return f"{self.d.made[-1].name}[0, 0]"

    def made(
        self,
        calls: Sequence[str],
        window: Window,
        compute: Callable[..., np.ndarray],
        least_arch: int = 0,
        callers: slice = slice(None),
        blocks: int = 1,
    ) -> Made:
        """`compute` gives that window of the first tile, from the arguments of one group."""
        group, tiles = self.group, self.tiles
        has_pool = any(each.storage == "pool" for each in tiles)
        body = [*group.indices(), *["pool = T.SMEMPool()"] * has_pool]
        body += [
            *(line for each in tiles for line in each.declaration(group)),
            *["pool.commit()"] * has_pool,
        ]
        body += [*(line for each in tiles for line in each.moved(group)), SYNC, *calls, SYNC]
        body += tiles[0].moved(group, is_store=True)

        def of_all(result: np.ndarray, *others: np.ndarray) -> dict[int, np.ndarray]:
            for own in [*zip(result, *others[: len(tiles) - 1], strict=True)][callers]:
                own[0][window] = compute(*own)
            return {0: result}

        needs = (80 for each in tiles if each.dtype == "bfloat16")
        return kernel(self.d, body, of_all, max(least_arch, *needs, 0), _PRELUDE, blocks)
