"""One TIRx primitive on tiles whose layouts, regions and groups of threads are all drawn."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from generators import dtypes
from generators.arithmetic import require
from generators.programs.recipes.layouts import THREAD, Digit, Group, Tile, Window, packed
from generators.programs.recipes.recipe import Inputs, Made, Recipe
from generators.programs.recipes.sheets import FLAG, FORMS, Sheet
from generators.programs.recipes.tiles import ELEMENTWISE, ORIGIN, UFUNCS

_MOST_REGISTERS, _MOST_SHARED_BYTES = 64, 14_000
# Which threads make the call, and so which groups. TVM tracks each of these conditions.
_CALLERS = {
    "all": ("", slice(None)),
    "first group": ("tid < {threads}", slice(1)),
    "last group": ("tid >= {last}", slice(-1, None)),
    "upper lanes": ("lane >= 16", slice(None)),
    "one lane": ("lane == 3", slice(None)),
}


class _Grid(Sheet):
    """The tiles of one kernel. Each axis is outer blocks, then threads, then inner elements."""

    def __init__(self, d: Inputs, o: dict[str, Any]) -> None:
        threads = {"thread": 1, "warp": 32, "wg": 128, "cta": o["threads"]}[o["scope"]]
        count = 1 if o["scope"] == "cta" else o["groups"]
        super().__init__(d, Group(o["scope"], threads, count, o["split"]))
        self.o = o
        across = math.gcd(o["across"], threads)
        down = threads // across
        strides = (across, 1) if o["columns_first"] else (1, down)
        self.threads = [Digit(n, s, THREAD) for n, s in zip((down, across), strides, strict=True)]
        self.blocks = [(o["outer_rows"], o["inner_rows"]), (o["outer_columns"], o["inner_columns"])]
        require(math.prod(map(math.prod, self.blocks)) <= _MOST_REGISTERS, "too many registers")

    def tile(
        self,
        storage: str,
        form: str,
        dtype: str,
        axes: Sequence[str] = ("whole", "whole"),
        within: tuple[int, int] = (1, 4),
    ) -> Tile:
        """An axis is `whole`, `unit`, `gone`, or `threads`: one element for each of its threads."""
        order, step, pad, offset, bits, pooled_at = FORMS[form]
        blocks = [
            each if how == "whole" else (1, 1) for each, how in zip(self.blocks, axes, strict=True)
        ]
        kept = [how in ("whole", "threads") for how in axes]
        threads = [each if k else Digit(1, 1) for each, k in zip(self.threads, kept, strict=True)]
        extents = [o * t.extent * i for (o, i), t in zip(blocks, threads, strict=True)]
        shape = tuple(n for n, how in zip(extents, axes, strict=True) if how != "gone") or (1,)
        tile = Tile(storage, shape, dtype, offset=offset, pooled_at=pooled_at)
        if storage == "local":
            a, b, c, e = packed([*blocks[0], *blocks[1]], order, step, pad)
            copies = [t for t, k in zip(self.threads, kept, strict=True) if not k and t.extent > 1]
            tile = tile._replace(digits=(a, threads[0], b, c, threads[1], e), replicas=copies)
        elif storage != "global":
            split = [
                n for (o, _), all_ in zip(blocks, extents, strict=True) for n in (o, all_ // o)
            ]
            size = dtypes.numpy_dtype(dtype).itemsize
            digits = packed(split, order, step, pad)
            span = self.group.teams * (1 + sum((n - 1) * stride for n, stride, _ in digits))
            require(span * size <= _MOST_SHARED_BYTES, "too much shared memory")
            swizzle = ((16 // size).bit_length() - 1, bits) if bits else None
            require(
                not swizzle or math.prod(shape) * size % (128 << bits) == 0, "a part of an atom"
            )
            tile = tile._replace(digits=digits, swizzle=swizzle)
        return self.add(tile, within)

    def window(self, tile: Tile, axes: Sequence[str] = ("whole", "whole")) -> Window:
        """A part is as large in every tile, and lies at the end in every other one, or in all."""
        part, slices = self.o["part"], []
        present = [(axis, how) for axis, how in enumerate(axes) if how != "gone"] or [(0, "unit")]
        for (axis, how), extent in zip(present, tile.shape, strict=True):
            lengths = {
                "a block": extent // self.blocks[axis][0],
                "half": extent // 2,
                "all but 1": extent - 1,
            }
            amount, _, name = part.rpartition(" of ")
            is_cut = how == "whole" and name == ("rows", "columns")[axis]
            length = max(lengths[amount], 1) if is_cut else extent
            shifted = self.o["shifted"]
            start = (extent - length) * (shifted == 2 or (tile.number + shifted) % 2)
            slices.append(slice(start, start + length))
        return tuple(slices)

    def region(self, tile: Tile, window: Window) -> str:
        """Only a tile in memory can be entered at a place that comes at run time."""
        is_unknown = self.o["at_run_time"] and tile.storage != "local"
        return tile.region(self.group, window, "zero + " * is_unknown)

    def calling(
        self,
        calls: Sequence[str],
        window: Window,
        compute: Callable[..., np.ndarray],
        least_arch: int = 0,
    ) -> Made:
        (condition, callers), threads = _CALLERS[self.o["callers"]], self.group.threads
        is_shared = threads > 1 and all(each.storage != "local" for each in self.tiles)
        require("lane" not in condition or is_shared, "a tile's holders must all take part")
        if condition := condition.format(threads=threads, last=threads * (self.group.teams - 1)):
            calls = [f"if {condition}:", *(f"    {line}" for line in calls)]
        if self.o["at_run_time"]:
            calls = [f"zero = {self.unknown_zero()}", *calls]
        return self.made(calls, window, compute, least_arch, callers)


def _copy(d: Inputs, **o: Any) -> Made:
    sheet, (source, _, target) = _Grid(d, o), o["route"].partition(" to ")
    tiles = [
        sheet.tile(storage, form, o["dtype"], within=(0, 100))
        for storage, form in ((target, o["result"]), (source, o["operand"]))
    ]
    to, of = map(sheet.window, tiles)
    regions = f"{sheet.region(tiles[0], to)}, {sheet.region(tiles[1], of)}"
    is_async = o["primitive"] == "copy_async"
    require(not is_async or (source == "global" != target != "local"), "cp.async has one direction")
    require(o["primitive"] != "permute_layout" or o["scope"] == "warp", "a warp permutes")
    dispatch = ', dispatch="ldgsts"' * is_async
    wait = ["T.ptx.cp.async_.commit_group()", "T.ptx.cp.async_.wait_group(0)"] * is_async
    calls = [sheet.group.call(f"{o['primitive']}({regions}{dispatch})"), *wait]
    return sheet.calling(calls, to, lambda _, x: x[of], 80 * is_async)._replace(is_exact=True)


_BROADCASTS = {"row": ("unit", "whole"), "column": ("whole", "unit"), "vector": ("gone", "whole")}
_WITH_A_BIAS = ("sqrt", "exp", "exp2", "log2")
_ON_INTEGERS = ("add", "sub", "mul", "maximum", "fma", "cast", "zero", "fill")


def _elementwise(d: Inputs, **o: Any) -> Made:
    sheet, name, last, dtype = _Grid(d, o), o["primitive"], o["last"], o["dtype"]
    require(dtypes.is_float(dtype) or name in _ON_INTEGERS, "it takes floats")
    count, function = ELEMENTWISE[name]
    if has_bias := name in _WITH_A_BIAS and o["bias"]:
        count, function = 2, lambda x, bias: ELEMENTWISE[name][1](x * 0.5 + bias)
    require(last != "constant" or (count > 1 and dtypes.is_float(dtype)), "no constant goes there")
    result = sheet.tile(o["storage"], o["result"], o["cast_to"] if name == "cast" else dtype)
    operands: list[tuple[Tile, Window] | None] = []
    for n in range(count):
        how = last if n == count - 1 else "tile"
        if how == "constant":
            operands.append(None)
        elif how == "result" and result.dtype == dtype:
            operands.append((result, sheet.window(result)))
        else:
            axes = _BROADCASTS.get(how, ("whole", "whole"))
            tile = sheet.tile(
                o["storage"], o["operand"] if n % 2 == 0 else o["result"], dtype, axes
            )
            operands.append((tile, sheet.window(tile, axes)))
    three = f"T.{dtype}(3)"
    texts = [sheet.region(each[0], each[1]) if each else three for each in operands]
    texts += [three] * (name == "fill") + [f"T.{dtype}(0.5)"] * has_bias
    window = sheet.window(result)
    call = f"{name}({', '.join([sheet.region(result, window), *texts])})"

    def compute(*arrays: np.ndarray) -> Any:
        return function(*(arrays[each[0].number][each[1]] if each else 3 for each in operands))

    made = sheet.calling([sheet.group.call(call)], window, compute)
    return made._replace(is_exact=name in _ON_INTEGERS)


def _reduction(d: Inputs, **o: Any) -> Made:
    """Threads that share a reduced axis get the total once, get it each, or keep their parts."""
    sheet, storage, dtype, axes = _Grid(d, o), o["storage"], o["dtype"], tuple(o["axes"])
    totals = o["totals"] if storage == "local" else "once"
    reduced = "gone" if totals == "once" else "threads"
    kinds = [reduced if axis in axes else "whole" for axis in (-2, -1)]
    result = sheet.tile(storage, o["result"], dtype, kinds, (-2, 2))
    source = sheet.tile(storage, o["operand"], dtype, within=(-2, 2))
    require(totals != "parts" or o["part"] == "all", "a part of a tile is other threads' parts")
    if o["masked"] and o["primitive"] != "sum" and dtypes.is_float(dtype):
        values = d.made.pop().array()
        d.layout.pop()
        hidden = np.inf if o["primitive"] == "min" else -np.inf
        d.given(np.where(d.random.rand(*values.shape) < 0.9, hidden, values), dtype)
    to, of, ufunc = sheet.window(result, kinds), sheet.window(source), UFUNCS[o["primitive"]]

    def compute(before: np.ndarray, x: np.ndarray) -> np.ndarray:
        total = ufunc.reduce(x[of], axes)
        total = total if totals == "once" else np.expand_dims(total, axes)
        if totals == "parts":
            (a, b), (c, e) = sheet.blocks
            digits = x.reshape(a, sheet.threads[0].extent, b, c, sheet.threads[1].extent, e)
            own = tuple(n for axis in axes for n in ((0, 2), (3, 5))[axis])
            total = ufunc.reduce(digits, own).reshape(result.shape)
        return np.asarray(ufunc(before[to], total) if o["accumulate"] else total)

    regions = f"{sheet.region(result, to)}, {sheet.region(source, of)}"
    shuffle = ", thread_reduce=True" * (totals == "each")
    call = f"{o['primitive']}({regions}, axes={axes}, accum={o['accumulate']}{shuffle})"
    return sheet.calling([sheet.group.call(call)], to, compute)._replace(is_exact=True)


_PARTS = [f"{a} of {b}" for b in ("columns", "rows") for a in ("a block", "half", "all but 1")]
# A value that stands several times is drawn more often.
_SHEET = {
    "scope": ("warp", "thread", "cta", "wg", "warp"),
    "groups": (1, 2),
    "threads": (32, 64, 96, 128),
    "split": FLAG,
    "across": (1, 4, 2, 8, 32, 4),
    "columns_first": (True, False, True),
    "outer_rows": (1, 2, 1, 3),
    "inner_rows": (1, 2, 1),
    "outer_columns": (1, 2, 3, 4),
    "inner_columns": (1, 2, 4, 8, 3, 2),
    "result": ("rows",) * 5 + tuple(FORMS),
    "operand": ("rows",) * 5 + tuple(FORMS),
    "part": ("all",) * 6 + tuple(_PARTS),
    "shifted": (0, 1, 2),
    "at_run_time": (False, False, False, True),
    "callers": ("all",) * 8 + tuple(_CALLERS),
}
_NUMBERS = (
    "float32",
    "float16",
    "bfloat16",
    "int32",
    "float32",
    "float16",
    "float64",
    "int8",
    "int16",
    "int64",
    "uint8",
)
_STORAGES = ("global", "shared", "local")
# TVM has no copy from registers to registers.
_ROUTES = [f"{a} to {b}" for a in _STORAGES for b in _STORAGES[::-1] if {a, b} != {"local"}]
_ROUTES += ["global to pool", "pool to pool", "pool to local"]
RECIPES = {
    "laid-out copy": Recipe(
        ORIGIN,
        {
            "primitive": ("copy", "copy", "copy_async", "permute_layout"),
            "route": _ROUTES,
            "dtype": _NUMBERS,
            **_SHEET,
        },
        _copy,
    ),
    "laid-out function": Recipe(
        ORIGIN,
        {
            "primitive": (*ELEMENTWISE, "cast", "cast"),
            "storage": ("shared", "local", "local", "pool"),
            "last": ("tile", "constant", "result", *_BROADCASTS),
            "bias": FLAG,
            "dtype": _NUMBERS,
            "cast_to": _NUMBERS,
            **_SHEET,
        },
        _elementwise,
    ),
    "laid-out reduction": Recipe(
        ORIGIN,
        {
            "primitive": tuple(UFUNCS),
            "storage": ("shared", "local", "local", "pool"),
            "axes": ([-1], [-2], [-2, -1]),
            "totals": ("once", "each", "parts"),
            "accumulate": FLAG,
            "masked": (False, False, True),
            "dtype": _NUMBERS[:-1],
            **_SHEET,
        },
        _reduction,
    ),
}
