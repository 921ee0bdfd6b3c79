"""TIRx's product of a warp's fragments, whose order and place in the registers are drawn."""

import itertools
from typing import Any

import numpy as np

from generators.programs.recipes.layouts import THREAD, Digit, Group, Tile, Window, packed
from generators.programs.recipes.recipe import Inputs, Made, Recipe
from generators.programs.recipes.sheets import FLAG, FORMS, Sheet
from generators.programs.recipes.tiles import ORIGIN

# Of a tile's four slower digits. The pair is always the fastest, as the instruction wants.
_ORDERS = [*itertools.permutations(range(4))]
_GROUPS, _IN_A_GROUP = Digit(8, 4, THREAD), Digit(4, 1, THREAD)


def _gemm(d: Inputs, **o: Any) -> Made:
    sheet, spare = Sheet(d, Group("warp", 32, o["groups"])), int(o["part"] != "all")

    def fragment(
        role: str, dtype: str, sides: tuple[str, str], is_flipped: bool = False
    ) -> tuple[Tile, Window]:
        """The first side lies across the groups of lanes, and the second within a group."""
        form, blocks = FORMS[o[role]], [o[side] for side in sides]
        halves = [{"rows": 2, "columns": 1, "depth": o["step"] // 8}[side] for side in sides]
        extents = [blocks[0] + spare, halves[0], blocks[1] + spare, halves[1], 2]
        order = (*_ORDERS[o[f"{role}_order"]], 4)
        a, b, c, e, pair = packed(extents, order, form.step, form.pad)
        axes = [(a, b, _GROUPS), (c, e, _IN_A_GROUP, pair)]
        shape = [8 * half * (n + spare) for half, n in zip(halves, blocks, strict=True)]
        starts = [8 * half * (o["part"] == "last") for half in halves]
        window = [slice(s, s + 8 * h * n) for s, h, n in zip(starts, halves, blocks, strict=True)]
        way = slice(None, None, -1 if is_flipped else 1)
        digits = [digit for axis in axes[way] for digit in axis]
        tile = Tile(
            "local", tuple(shape[way]), dtype, digits, (), form.offset, None, form.pooled_at
        )
        return sheet.add(tile, (-2, 2)), tuple(window[way])

    result = fragment("result", "float32", ("rows", "columns"))
    a = fragment("left", o["dtype"], ("rows", "depth"), o["transpose_a"])
    b = fragment("right", o["dtype"], ("columns", "depth"), not o["transpose_b"])
    c = fragment("addend", "float32", ("rows", "columns")) if o["apart"] else result
    regions = ", ".join(tile.region(sheet.group, window) for tile, window in (result, a, b, c))
    flags = f"transpose_A={o['transpose_a']}, transpose_B={o['transpose_b']}, beta={o['beta']}"

    def compute(*arrays: np.ndarray) -> np.ndarray:
        x, y, z = (arrays[tile.number][window] for tile, window in (a, b, c))
        product = (x.T if o["transpose_a"] else x) @ (y.T if o["transpose_b"] else y)
        return np.asarray(product + o["beta"] * z)

    call = sheet.group.call(f"gemm({regions}, {flags})")
    return sheet.made([call], result[1], compute, 80)._replace(is_exact=True)


_ROLES = ("result", "left", "right", "addend")
_FORMS = ("rows",) * 8 + ("padded by 1", "padded by 4", "offset by 1", "offset by 8", "pooled")
RECIPES = {
    "laid-out gemm": Recipe(
        ORIGIN,
        {
            "rows": (1, 2),
            "columns": (1, 2, 3),
            "depth": (1, 2),
            "step": (16, 8),
            "dtype": ("float16", "bfloat16"),
            "beta": (0.0, 1.0),
            "apart": FLAG,
            "transpose_a": FLAG,
            "transpose_b": FLAG,
            "part": ("all", "first", "last", "all"),
            "groups": (1, 2),
            **dict.fromkeys(_ROLES, _FORMS),
            **{f"{role}_order": tuple(range(len(_ORDERS))) for role in _ROLES},
        },
        _gemm,
    )
}
