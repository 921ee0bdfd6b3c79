"""A TIRx tile is read through a chain of views, each of which numpy has too."""

import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from generators import dtypes
from generators.arithmetic import require
from generators.programs.recipes.layouts import THREAD, Digit, Group, Tile, packed, unravelled
from generators.programs.recipes.recipe import Inputs, Made, Recipe
from generators.programs.recipes.sheets import FLAG, FORMS, Sheet
from generators.programs.recipes.tiles import ORIGIN

# What follows a buffer's name, and the same for an array. `{z}` may add a zero to an index.
_View = tuple[str, Callable[[np.ndarray], np.ndarray]]
_Shape = tuple[int, ...]


def _along(axis: int, text: str, index: int | slice) -> _View:
    return f".sub[{':, ' * axis}{text}]", lambda x: x[(*[slice(None)] * axis, index)]


def _picked(shape: _Shape, axis: int) -> _View:
    require(len(shape) > 1, "a view has an axis")
    return _along(axis, f"{{z}}{shape[axis] - 1}", shape[axis] - 1)


def _halved(shape: _Shape, axis: int) -> _View:
    half = shape[axis] // 2
    return _along(axis, f"{{z}}{half}:{{z}}{shape[axis]}", slice(half, None))


def _split(shape: _Shape, axis: int) -> _View:
    require(shape[axis] % 2 == 0, "its extent is odd")
    new = (*shape[:axis], 2, shape[axis] // 2, *shape[axis + 1 :])
    return f".view{new}", lambda x: x.reshape(new)


def _stepped(shape: _Shape, axis: int) -> _View:
    require(shape[axis] % 2 == 0, "its extent is odd")
    return _along(axis, "{z}1::2", slice(1, None, 2))


def _interleaved(shape: _Shape, axis: int) -> _View:
    require(shape[axis] % 4 == 0, "it has no pairs of pairs")
    kept = np.arange(shape[axis]).reshape(-1, 2, 2)[:, 1].ravel()
    return f".tile({axis}, (-1, 2, 2))[:, {{z}}1, :]", lambda x: x.take(kept, axis)


def _moved(shape: _Shape, axis: int) -> _View:
    order = (axis, *(n for n in range(len(shape)) if n != axis))[::-1]
    return f".permute{order}", lambda x: x.transpose(order)


def _rearranged(shape: _Shape, axis: int) -> _View:
    require(len(shape) > 1 and shape[-1] % 2 == 0, "it has no pair to move")
    first, *middle = (f"a{n}" for n in range(len(shape) - 1))
    pattern = f"{first} {' '.join(middle)} (b c) -> (c {first}) {' '.join(middle)} b"
    new = (2 * shape[0], *shape[1:-1], -1)
    return f".rearrange({pattern!r}, c=2)", lambda x: np.moveaxis(
        x.reshape(*shape[:-1], -1, 2), -1, 0
    ).reshape(new)


_VIEWS: dict[str, Callable[[_Shape, int], _View]] = {
    "whole": lambda shape, axis: ("", lambda x: x),
    "picked": _picked,
    "halved": _halved,
    "split": _split,
    "flat": lambda shape, axis: (".view(-1)", np.ravel),
    "stepped": _stepped,
    "interleaved": _interleaved,
    "permuted": _moved,
    "rearranged": _rearranged,
}


def _viewed(d: Inputs, **o: Any) -> Made:
    storage, dtype, read_as = o["storage"], o["dtype"], o["read_as"] or o["dtype"]
    sheet = Sheet(d, Group(*(("thread", 1) if storage == "local" else ("cta", 32)), 1))
    shape, form = (o["rows"], o["columns"]), FORMS[o["form"]]
    size, new_size = (dtypes.numpy_dtype(each).itemsize for each in (dtype, read_as))
    require(storage != "global" or o["form"] == "rows", "an argument is dense")
    require(storage != "local" or math.prod(shape) <= 64, "too many registers")
    bits = form.swizzled_bits * (storage != "local")
    require(not bits or math.prod(shape) * size % (128 << bits) == 0, "a part of an atom")
    digits = packed((2, shape[0] // 2, 2, shape[1] // 2), form.order, form.step, form.pad)
    swizzle = ((16 // size).bit_length() - 1, bits) if bits else None
    source = Tile(storage, shape, dtype, digits, (), form.offset, swizzle, form.pooled_at)
    text, places = ".sub[0]" * (storage == "global"), np.arange(math.prod(shape)).reshape(shape)
    for step in "first", "second", "third":
        more, view = _VIEWS[o[step]](places.shape, o[f"{step}_axis"] % places.ndim)
        text, places = text + more, view(places)
    require(places.shape[-1] * size % new_size == 0, "a row is no whole number of elements")
    starts = form.offset, form.pad, form.pooled_at or 0
    require(all(each * size % new_size == 0 for each in starts), "its new elements are misaligned")
    seen = (*places.shape[:-1], places.shape[-1] * size // new_size)
    result = sheet.add(Tile("global", seen, read_as), (0, 0))
    source = sheet.add(source, (0, 100))
    text += f".view({read_as!r})" * (read_as != dtype)
    calls = [f"zero = {sheet.unknown_zero()}"] if o["at_run_time"] else []
    calls.append(f"seen = T.meta_var({source.name}{text.format(z='zero + ' * o['at_run_time'])})")
    window, place = tuple(slice(0, n) for n in seen), unravelled("k", seen)
    threads = sheet.group.threads
    calls += {
        "elements": [
            f"for k in range(me, {math.prod(seen)}, {threads}):",
            f"    x0[0, {place}] = seen[{place}]",
        ],
        "copy": [sheet.group.call(f"copy({result.region(sheet.group, window)}, seen)")],
    }[o["by"]]
    made = sheet.made(
        calls, window, lambda _, x: np.ascontiguousarray(x.take(places)).view(read_as)
    )
    return made._replace(is_exact=True)


def _spread(d: Inputs, dtype: str, read_as: str, across: int, columns: int, half: str) -> Made:
    """A warp holds the tile. Its view is of half the lanes, or has wider or narrower elements."""
    sheet = Sheet(d, Group("warp", 32, 1))
    size, new_size = (dtypes.numpy_dtype(each).itemsize for each in (dtype, read_as))
    require(columns * size % new_size == 0, "a lane holds no whole number of elements")
    digits = Digit(32 // across, across, THREAD), Digit(across, 1, THREAD), Digit(columns, 1)
    rows = 32 // across
    kept = {"": slice(0, rows), "first": slice(0, rows // 2), "last": slice(rows // 2, rows)}[half]
    seen = (kept.stop - kept.start, across * columns * size // new_size)
    result = sheet.add(Tile("global", seen, read_as), (0, 0))
    source = sheet.add(Tile("local", (rows, across * columns), dtype, digits), (0, 100))
    text = f".sub[{kept.start}:{kept.stop}]" * bool(half) + f".view({read_as!r})" * (
        read_as != dtype
    )
    window = tuple(slice(0, n) for n in seen)
    call = sheet.group.call(f"copy({result.region(sheet.group, window)}, {source.name}{text})")
    return sheet.made([call], window, lambda _, x: x[kept].view(read_as))._replace(is_exact=True)


def _vector(d: Inputs, dtype: str, bits: int, route: str, order: str, at: int, cache: str) -> Made:
    """One thread copies a run of a width that it names. The run is whole and aligned."""
    sheet, length = Sheet(d, Group("thread", 1, 1)), bits // dtypes.numpy_dtype(dtype).itemsize // 8
    source, target = route.split(" to ")
    require(length > 0 and (not cache or source == "global"), "it is no such copy")
    form = FORMS[order]
    digits = packed((2, 1, 1, 2, length), (*form.order, 4))
    shape, offset = (2, 2 * length), length * bool(form.offset)
    pooled_at = None if form.pooled_at is None else 2 * length
    tiles = [
        sheet.add(Tile(each, shape, dtype, digits, (), offset, None, pooled_at), (0, 100))
        for each in (target, source)
    ]
    to, of = (
        (slice(row, row + 1), slice(run * length, (run + 1) * length))
        for row, run in (divmod(at, 2), divmod(3 - at, 2))
    )
    regions = f"{tiles[0].region(sheet.group, to)}, {tiles[1].region(sheet.group, of)}"
    call = f"Tx.copy({regions}, dispatch='vec_{bits}b'{f', cache={cache!r}' * bool(cache)})"
    return sheet.made([call], to, lambda _, x: x[of])._replace(is_exact=True)


_INTEGERS = ("int32", "uint16", "uint8")
RECIPES = {
    "tile view": Recipe(
        ORIGIN,
        {
            "storage": ("shared", "global", "local", "shared"),
            "form": ("rows",) * 4 + tuple(FORMS),
            "rows": (4, 2, 8, 12, 16),
            "columns": (8, 2, 4, 12, 32, 64),
            "dtype": _INTEGERS,
            **dict.fromkeys(("first", "second", "third"), ("whole",) * 2 + tuple(_VIEWS)),
            **dict.fromkeys(("first_axis", "second_axis", "third_axis"), (0, 1, 2)),
            "read_as": ("",) * 6 + _INTEGERS,
            "at_run_time": (False, *FLAG),
            "by": ("elements", "copy"),
        },
        _viewed,
    ),
    "spread view": Recipe(
        ORIGIN,
        {
            **dict.fromkeys(("dtype", "read_as"), _INTEGERS),
            "across": (1, 2, 4),
            "columns": (4, 1, 2, 8),
            "half": ("", "first", "last"),
        },
        _spread,
    ),
    "vector copy": Recipe(
        ORIGIN,
        {
            "dtype": ("float32", "float16", "uint8", "int64", "bfloat16", "int16"),
            "bits": (128, 64, 32, 16),
            "route": [
                f"{a} to {b}" for a, b in itertools.permutations(("global", "local", "shared"), 2)
            ],
            "order": ("rows", "columns", "offset by 1", "pooled", "offset in a pool"),
            "at": (0, 1, 2, 3),
            "cache": ("", "nc"),
        },
        _vector,
    ),
}
