"""One of TIRx's scalar functions, which each lane of a warp calls on its own elements."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from generators.arithmetic import require
from generators.programs.recipes.recipe import Inputs, Made, Recipe
from generators.programs.recipes.tiles import ORIGIN, kernel

_LANES = np.arange(32)
_FLOATS = ("float32", "float16", "bfloat16", "float64")
_WORDS = ("int32", "uint32")
_NUMBERS = (*_FLOATS, *_WORDS, "int8", "uint8", "int16", "uint16", "int64", "uint64")
_ALL_LANES = "T.uint32(0xFFFFFFFF)"


class _Row(NamedTuple):
    # In terms of two values `a` and `b`, or of their tensors.
    text: str
    dtypes: tuple[str, ...]
    compute: Callable[[np.ndarray, np.ndarray], Any]


def _shuffle(name: str, source: np.ndarray) -> _Row:
    return _Row(f"T.cuda.__{name}({_ALL_LANES}, a, 3, 8)", _NUMBERS, lambda a, b: a[source])


_ROWS = {
    "ldg": _Row("T.cuda.ldg(x1.ptr_to([31 - me]), {!r})", _NUMBERS, lambda a, b: a[::-1]),
    "shfl": _shuffle("shfl_sync", _LANES // 8 * 8 + 3),
    "shfl_up": _shuffle("shfl_up_sync", _LANES - 3 * (_LANES % 8 >= 3)),
    "shfl_down": _shuffle("shfl_down_sync", _LANES + 3 * (_LANES % 8 < 5)),
    "shfl_xor": _shuffle("shfl_xor_sync", _LANES ^ 3),
    "any": _Row(f"T.cuda.any_sync({_ALL_LANES}, a > b)", _NUMBERS, lambda a, b: any(a > b)),
    "block_and": _Row("T.cuda.syncthreads_and(a > b)", _NUMBERS, lambda a, b: all(a > b)),
    "block_or": _Row("T.cuda.syncthreads_or(a > b)", _NUMBERS, lambda a, b: any(a > b)),
    "ballot": _Row(
        f"T.cuda.ballot_sync({_ALL_LANES}, a > b) >> T.uint32(me) & T.uint32(1)",
        _NUMBERS,
        np.greater,
    ),
    "ffs": _Row("T.cuda.ffs_u32(a)", ("uint32",), lambda a, b: np.log2(a & -a) + 1),
    "sum": _Row(f"T.cuda.reduce_add_sync_u32({_ALL_LANES}, a)", ("uint32",), lambda a, b: a.sum()),
    "min": _Row(f"T.cuda.reduce_min_sync_u32({_ALL_LANES}, a)", ("uint32",), lambda a, b: a.min()),
    "half2float": _Row("T.cuda.half2float(a)", ("float16",), lambda a, b: a),
    "bfloat162float": _Row("T.cuda.bfloat162float(a)", ("bfloat16",), lambda a, b: a),
    "bits": _Row("T.cuda.uint_as_float(T.cuda.float_as_uint(a))", _FLOATS[:1], lambda a, b: a),
    "float2": _Row("T.cuda.float2_y(T.cuda.make_float2(a, b))", _FLOATS[:1], lambda a, b: b),
    "bfloat162": _Row(
        "T.cuda.float2_x(T.cuda.bfloat1622float2(T.cuda.hmax2("
        "T.cuda.float22bfloat162_rn(a, b), T.cuda.float22bfloat162_rn(b, a))))",
        _FLOATS[:1],
        np.maximum,
    ),
    "atomic_add": _Row(
        "T.cuda.atomic_add(own.ptr_to([me]), b)", (*_FLOATS, *_WORDS), lambda a, b: a
    ),
    "atomic_cas": _Row(
        "T.cuda.atomic_cas(own.ptr_to([me]), a, b)", (*_WORDS, "uint16"), lambda a, b: a
    ),
}
# What the atomics leave in their place.
_LEFT: dict[str, Callable[..., Any]] = {"atomic_add": np.add, "atomic_cas": lambda a, b: b}
# Its value is used once, twice, or in a branch that half of the lanes take.
_USES: dict[str, tuple[str, Callable[..., Any]]] = {
    "once": ("x0[me] = T.Cast({dtype!r}, {call})", lambda value: value),
    "named": ("value = {call}\nx0[me] = T.Cast({dtype!r}, value + value)", lambda value: 2 * value),
    "chosen": (
        "value = {call}\nif me < 16:\n    x0[me] = T.Cast({dtype!r}, value)",
        lambda value: value * (_LANES < 16),
    ),
    "unused": ("T.evaluate({call})", lambda value: 0 * value),
}


def _function(d: Inputs, function: str, dtype: str, use: str) -> Made:
    row, (text, used) = _ROWS[function], _USES[use]
    require(dtype in row.dtypes, "it takes no such dtype")
    for within in (0, 0), (1, 3), (1, 3):
        d.tensor((32,), dtype, within)
    body = [
        "me = T.thread_id([32])",
        f"own = T.alloc_buffer((32,), {dtype!r}, scope='shared')",
        *("a = x1[me]", "b = x2[me]", "own[me] = a"),
        *text.format(dtype=dtype, call=row.text.format(dtype)).splitlines(),
        "x2[me] = own[me]",
    ]

    def compute(_: np.ndarray, a: np.ndarray, b: np.ndarray) -> dict[int, np.ndarray]:
        value = np.broadcast_to(row.compute(a, b), a.shape).astype(int)
        return {0: used(value), 2: _LEFT[function](a, b) if function in _LEFT else a}

    return kernel(d, body, compute, 80)._replace(is_exact=True)


RECIPES = {
    "device function": Recipe(
        ORIGIN, {"function": tuple(_ROWS), "dtype": _NUMBERS, "use": tuple(_USES)}, _function
    )
}
