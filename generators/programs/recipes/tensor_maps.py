"""One bulk copy between a drawn layout of shared memory, and a tensor's box or another block."""

import math
from typing import Any

import numpy as np

from generators import dtypes
from generators.arithmetic import require
from generators.programs.recipes.layouts import Group, Tile, packed
from generators.programs.recipes.recipe import Inputs, Made, Recipe
from generators.programs.recipes.sheets import FLAG, FORMS, Sheet
from generators.programs.recipes.tiles import ORIGIN, SYNC

_MOST_SHARED_BYTES = 20_000
_FENCE = "T.ptx.fence.proxy.async_.shared__cta()"
_CLUSTER_SYNC = "T.cuda.cluster_sync()"
_AXES = ("rows", "columns")
_REDUCTIONS = {"add": np.add, "min": np.minimum, "max": np.maximum, "xor": np.bitwise_xor}
# Of the digits (planes, rows, strips of columns, columns of a strip), the slowest first.
_ORDERS = {"rows": (0, 1, 2, 3), "strips": (0, 2, 1, 3), "planes inside": (2, 1, 0, 3)}


def _loaded(copy: str, size: int, sync: str = SYNC) -> list[str]:
    return [
        'full = T.alloc_buffer((1,), "uint64", scope="shared")',
        "if tid == 0:",
        "    T.ptx.mbarrier.init.shared.b64(full.ptr_to([0]), T.uint32(1))",
        _FENCE,
        sync,
        "if tid == 0:",
        f"    Tx.copy_async({copy}, mbar=full.ptr_to([0]))",
        f"    T.ptx.mbarrier.arrive.expect_tx.shared.b64(full.ptr_to([0]), T.uint32({size}))",
        "T.cuda.mbarrier_wait(full.ptr_to([0]), 0)",
    ]


def _stored(copy: str) -> list[str]:
    wait = ["    T.ptx.cp.async_.bulk.commit_group()", "    T.ptx.cp.async_.bulk.wait_group(0)"]
    return [_FENCE, SYNC, "if tid == 0:", f"    Tx.copy_async({copy})", *wait]


def _copy(d: Inputs, way: str, dtype: str, bits: int, margin: int, **o: Any) -> Made:
    size, sheet = dtypes.numpy_dtype(dtype).itemsize, Sheet(d, Group("cta", 32, 1))
    # As the PTX ISA has them. Each also needs a global address that is a multiple of 16.
    reducible = {"add": ("int32", "float32", "float16"), "xor": ("int32", "int64")}
    require(way not in _REDUCTIONS or dtype in reducible.get(way, ("int32", "float16")), "no such")
    strip, unit = (16 << bits if bits else o["strip"]) // size, 16 // size
    box = (o["planes"], o["rows"], o["strips"] * strip)
    stage = math.prod(box) * size
    require(stage * o["stages"] <= _MOST_SHARED_BYTES, "too much shared memory")
    require(not (bits or o["stages"] > 1) or stage % (128 << bits) == 0, "a stage is misaligned")
    require(not bits or o["rows"] % 8 == 0, "a part of an atom")
    order = (0, *(1 + n for n in _ORDERS[o["order"]]))
    digits = packed((o["stages"], *box[:2], o["strips"], strip), order)
    swizzle = (unit.bit_length() - 1, bits) if bits else None
    shared = Tile("shared", (o["stages"], *box), dtype, digits, swizzle=swizzle, alignment=1024)
    cut = {"": (0, 0, 0), "planes": (1, 0, 0), "rows": (0, 1, 0), "columns": (0, 0, unit)}
    starts = [margin * each for each in (1, 1, unit)]
    shape = [s + n - c for s, n, c in zip(starts, box, cut[o["overhang"]], strict=True)]
    require(all(n > s for n, s in zip(shape, starts, strict=True)), "the box lies outside")
    require(not o["overhang"] or o["dispatch"] == "tma_explicit", "only it promises the edge")
    tensor, is_load = Tile("global", tuple(shape), dtype), way == "load"
    first, second = (sheet.add(each, (1, 50)) for each in (shared, tensor)[:: 2 * is_load - 1])
    shared, tensor = (first, second) if is_load else (second, first)
    zero = "zero + " * o["at_run_time"]
    calls = [f"zero = {sheet.unknown_zero()}"] if zero else []
    steps = [f"{zero}{s}" for s in starts[:2]] + [f"{unit} * ({zero}{margin})"]
    axes = ", ".join(f"{s}:{s} + {n}" for s, n in zip(steps, box, strict=True))
    outer = f"{tensor.name}[0, {axes}]"
    if o["through_a_view"]:
        view = ", ".join(f"{s}:{n}" for s, n in zip(starts, shape, strict=True))
        calls.append(f"inner = T.meta_var({tensor.name}.sub[0, {view}])")
        outer = f"inner[{', '.join(f'0:{n}' for n in box)}]"
    sides = [f"{shared.name}[{zero}{o['stages'] - 1}, :, :, :]", outer]
    copy = f"{', '.join(sides if is_load else sides[::-1])}, dispatch={o['dispatch']!r}"
    copy += f", use_tma_reduce={way!r}" * (way in _REDUCTIONS)
    calls += _loaded(copy, stage) if is_load else _stored(copy)
    inside = tuple(slice(s, None) for s in starts)
    present = tuple(slice(n - s) for n, s in zip(shape, starts, strict=True))

    def compute(before: np.ndarray, x: np.ndarray) -> np.ndarray:
        if is_load:
            return np.pad(x[inside], [(0, each) for each in cut[o["overhang"]]])
        return np.asarray(_REDUCTIONS.get(way, lambda _, b: b)(before[inside], x[-1][present]))

    made = sheet.made(calls, (slice(-1, None),) if is_load else inside, compute, 90)
    return made._replace(is_exact=True)


def _remote_copy(d: Inputs, dtype: str, rows: int, units: int, part: str, **o: Any) -> Made:
    """Two blocks have the same tiles, and each sends its second to the first of the other."""
    size, sheet = dtypes.numpy_dtype(dtype).itemsize, Sheet(d, Group("cta", 32, 1))
    unit = 16 // size
    shape, tiles = (rows, units * unit), []
    for role in "result", "operand":
        form = FORMS[o[role]]
        bits, order = form.swizzled_bits, (*form.order, 4)
        require(not bits or rows * units * 16 % (128 << bits) == 0, "a part of an atom")
        digits = packed((2, rows // 2, 2, units // 2, unit), order, 1, unit * bool(form.pad))
        swizzle = (unit.bit_length() - 1, bits) if bits else None
        tile = Tile("shared", shape, dtype, digits, (), unit * form.offset, swizzle, None, 1024)
        tiles.append(sheet.add(tile, (0, 100)))
    lengths = [n // 2 if part == axis else n for n, axis in zip(shape, _AXES, strict=True)]
    to = tuple(slice(0, n) for n in lengths)
    of = tuple(slice(n - length, n) for n, length in zip(shape, lengths, strict=True))
    copy = f"{tiles[0].region(sheet.group, to)}, {tiles[1].region(sheet.group, of)}"
    copy += ', dispatch="dsmem", remote_cta_id=1 - rank'
    calls = _loaded(copy, math.prod(lengths) * size, _CLUSTER_SYNC)
    calls = ["rank = T.cta_id_in_cluster([2])", *calls, _CLUSTER_SYNC]
    return sheet.made(calls, to, lambda _, x: x[of], 90, blocks=2)._replace(is_exact=True)


_DENSE_RUNS = [name for name, form in FORMS.items() if form.step == 1 and form.pooled_at is None]
RECIPES = {
    "remote copy": Recipe(
        ORIGIN,
        {
            "dtype": ("float32", "float16", "uint8"),
            "rows": (2, 8, 16, 6),
            "units": (2, 4, 8, 6),
            "part": ("all", *_AXES),
            **dict.fromkeys(("result", "operand"), ("rows", *_DENSE_RUNS)),
        },
        _remote_copy,
    ),
    "tensor map": Recipe(
        ORIGIN,
        {
            "way": ("load", "store", "load", "store", *_REDUCTIONS),
            "dispatch": ("tma_auto", "tma_explicit", "tma_auto"),
            "dtype": ("float32", "float16", "int32", "uint8", "int8", "int64", "float64"),
            "planes": (1, 2, 3),
            "rows": (8, 1, 2, 3, 16, 24, 264),
            "strips": (1, 2, 3, 5),
            "strip": (16, 32, 48, 128, 512),
            "order": tuple(_ORDERS),
            "bits": (0, 0, 1, 2, 3),
            "stages": (1, 2),
            "margin": (0, 1, 2),
            "overhang": ("", "", "", "planes", "rows", "columns"),
            "at_run_time": FLAG,
            "through_a_view": FLAG,
        },
        _copy,
    ),
}
