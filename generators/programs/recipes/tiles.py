"""TIRx kernels: each copies its operands in, applies one tile primitive, and copies out."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from generators.arithmetic import require
from generators.handling import Handling
from generators.programs.recipes.recipe import Inputs, Made, Recipe, updating

ORIGIN = "TIRx"
_KERNEL = """\
from tvm.script.tirx import tile as Tx
from tvm.tirx.layout import S, TileLayout, laneid, tid_in_wg, tx

{prelude}
@T.prim_func
def main({parameters}):
    T.device_entry()
{body}


mod = tvm.IRModule({{"main": main}})
"""
# For each group of threads that calls a primitive together: its indices, and its layout axis.
_SCOPES = {
    "cta": (["T.thread_id([{threads}])"], "tx"),
    "warp": (["T.lane_id([32])", "T.thread_id([32])"], "laneid"),
    "wg": (["T.warpgroup_id([1])", "T.thread_id_in_wg([128])", "T.thread_id([128])"], "tid_in_wg"),
}
_THREADS = {"warp": 32, "wg": 128}
UFUNCS = {"sum": np.add, "max": np.maximum, "min": np.minimum}
SYNC = "T.cuda.cta_sync()"
# Each takes so many regions after its result, and the rest of its arguments.
ELEMENTWISE: dict[str, tuple[int, Callable[..., Any]]] = {
    "add": (2, np.add),
    "sub": (2, np.subtract),
    "mul": (2, np.multiply),
    "fdiv": (2, np.divide),
    "maximum": (2, np.maximum),
    "fma": (3, lambda a, b, c: a * b + c),
    "cast": (1, lambda x: x),
    "zero": (1, np.zeros_like),
    "fill": (0, lambda: 3),
    "sqrt": (1, np.sqrt),
    "exp": (1, np.exp),
    "exp2": (1, np.exp2),
    "log2": (1, np.log2),
    "reciprocal": (1, np.reciprocal),
    "silu": (1, lambda x: x / (1 + np.exp(-x))),
}


def kernel(
    d: Inputs,
    body: Sequence[str],
    compute: Callable[..., dict[int, np.ndarray]],
    least_arch: int = 0,
    prelude: str = "",
    blocks: int | None = 1,
) -> Made:
    parameters = ", ".join(f"{t.name}: T.Buffer({t.shape}, {t.dtype!r})" for t in d.made)
    grid = [f"block = T.cta_id([{blocks}])"] * bool(blocks)
    text = "\n".join(f"    {line}" for line in (*grid, *body))
    source = _KERNEL.format(parameters=parameters, body=text, prelude=prelude)
    handling = Handling(options={"tir_pipeline": '"tirx"'})
    return Made(source, updating(compute, d), handling=handling, least_arch=least_arch)


def _staged(d: Inputs, scope: str, threads: int, storage: str, call: str) -> list[str]:
    """The input `xN` is staged in `tN`. The first is the result."""
    indices, axis = _SCOPES[scope]
    lines = [each.format(threads=threads) for each in indices]
    for n, tensor in enumerate(d.made):
        strides = f" : {(f'1 @ {axis}', 1)[: len(tensor.shape)]}".replace("'", "") * (
            storage == "local"
        )
        layout = f"TileLayout(S[{tensor.shape}{strides}])"
        kind = f"{tensor.shape}, {tensor.dtype!r}, scope={storage!r}, layout={layout}"
        lines += [
            f"t{n} = T.alloc_buffer({kind})",
            f"Tx.{scope}.copy(t{n}, x{n})",
        ]
    return [*lines, SYNC, f"Tx.{scope}.{call}", SYNC, f"Tx.{scope}.copy(x0, t0)"]


def _window(shape: Sequence[int], margin: int, shift: int) -> tuple[slice, ...]:
    """All but a margin of each axis, which lies before it or after it."""
    cuts = [min(margin, n - 1) for n in shape]
    return tuple(slice(c * shift, n - c + c * shift) for n, c in zip(shape, cuts, strict=True))


def _region(name: str, window: Sequence[slice]) -> str:
    return f"{name}[{', '.join(f'{each.start}:{each.stop}' for each in window)}]"


def _elementwise(
    d: Inputs,
    primitive: str,
    scope: str,
    threads: int,
    storage: str,
    rows: int,
    columns: int,
    margin: int,
    dtype: str,
    operand: str,
) -> Made:
    count, function = ELEMENTWISE[primitive]
    is_local, threads = storage == "local", _THREADS.get(scope, threads)
    require(operand == "region" or count > 1, "only a second operand can be a constant or a row")
    require(not is_local or (not margin and operand != "row"), "registers are used whole")
    shape = (threads if is_local else rows, columns)
    result = {"float32": "float16"}.get(dtype, "float32") if primitive == "cast" else dtype
    windows = [_window(shape, margin, n % 2) for n in range(count + 1)]
    if operand == "row":
        windows[-1] = (slice(0, 1), windows[-1][1])
    for n in range(count + 1):
        d.tensor(shape, dtype if n else result, (1, 4))
    arguments = [_region(f"t{n}", window) for n, window in enumerate(windows)]
    constant = [f"T.{dtype}(3)"]
    arguments = (
        arguments[:-1] + constant if operand == "constant" else arguments + constant * (not count)
    )

    def compute(*arrays: np.ndarray) -> dict[int, np.ndarray]:
        operands: list[Any] = [a[window] for a, window in zip(arrays, windows, strict=True)][1:]
        arrays[0][windows[0]] = function(
            *([*operands[:-1], 3] if operand == "constant" else operands)
        )
        return {0: arrays[0]}

    call = f"{primitive}({', '.join(arguments)})"
    return kernel(d, _staged(d, scope, threads, storage, call), compute, 80 * (dtype == "bfloat16"))


def _reduction(
    d: Inputs,
    primitive: str,
    scope: str,
    threads: int,
    rows: int,
    columns: int,
    margin: int,
    dtype: str,
    axis: int,
    accumulate: bool,
    storage: str,
) -> Made:
    threads = _THREADS.get(scope, threads)
    require(storage == "shared" or (axis and not margin), "a thread reduces its own whole row")
    rows = rows if storage == "shared" else threads
    source = _window((rows, columns), margin, 1)
    d.tensor([(rows, columns)[1 - axis]], dtype)
    d.tensor((rows, columns), dtype)
    target = (source[1 - axis],)
    ufunc = UFUNCS[primitive]

    def compute(result: np.ndarray, x: np.ndarray) -> dict[int, np.ndarray]:
        reduced = ufunc.reduce(x[source], axis)
        result[target] = ufunc(result[target], reduced) if accumulate else reduced
        return {0: result}

    regions = f"{_region('t0', target)}, {_region('t1', source)}"
    call = f"{primitive}({regions}, axes=({axis},), accum={accumulate})"
    return kernel(
        d,
        _staged(d, scope, threads, storage, call),
        compute,
        80 * (dtype == "bfloat16"),
    )


def _copy(
    d: Inputs,
    scope: str,
    threads: int,
    rows: int,
    columns: int,
    margin: int,
    dtype: str,
    asynchronous: bool,
    transposed: bool,
) -> Made:
    shape = (rows + margin, columns + margin)
    for _ in range(2):
        d.tensor(shape, dtype, (0, 100))
    target, source = _window(shape, margin, 0), _window(shape, margin, 1)
    layout = f"TileLayout(S[{(rows, columns)} : {(1, rows) if transposed else (columns, 1)}])"
    wait = ["T.ptx.cp.async_.commit_group()", "T.ptx.cp.async_.wait_group(0)"]
    fetch = 'copy_async(t, {}, dispatch="ldgsts")' if asynchronous else "copy(t, {})"
    body = [
        *(each.format(threads=threads) for each in _SCOPES[scope][0]),
        f't = T.alloc_buffer({(rows, columns)}, {dtype!r}, scope="shared", layout={layout})',
        f"Tx.{scope}.{fetch.format(_region('x1', source))}",
        *wait * asynchronous,
        SYNC,
        f"Tx.{scope}.copy({_region('x0', target)}, t)",
    ]

    def compute(result: np.ndarray, x: np.ndarray) -> dict[int, np.ndarray]:
        result[target] = x[source]
        return {0: result}

    return kernel(d, body, compute, 80 * asynchronous)


def _permutation(d: Inputs, rows: int, dtype: str) -> Made:
    for _ in range(2):
        d.tensor((rows, 32), dtype, (0, 100))
    strides = {"rows": (32, 1), "columns": (1, rows)}
    body = [
        *_SCOPES["warp"][0],
        *(
            f'{name} = T.alloc_buffer(({rows}, 32), {dtype!r}, scope="shared", '
            f"layout=TileLayout(S[({rows}, 32) : {each}]))"
            for name, each in strides.items()
        ),
        *("Tx.warp.copy(rows, x1)", SYNC, "Tx.warp.permute_layout(columns, rows)", SYNC),
        "Tx.warp.copy(x0, columns)",
    ]
    return kernel(d, body, lambda result, x: {0: x})


_FRAGMENTS = """\
ROWS = TileLayout(S[(2, 8, 4, 2) : (2, 4 @ laneid, 1 @ laneid, 1)])
COLUMNS = TileLayout(S[(4, 2, 8) : (1 @ laneid, 1, 4 @ laneid)])
LAYOUTS = [
    ROWS.tile_to([{0}, {1}], [16, 8]),
    ROWS.tile_to([16, 16], [16, 8]).tile_to([{0}, {2}], [16, 16]),
    COLUMNS.tile_to([16, 8], [8, 8]).tile_to([{2}, {1}], [16, 8]),
]

"""


def _gemm(d: Inputs, rows: int, columns: int, depth: int, dtype: str, beta: float) -> Made:
    d.tensor((rows, columns), "float32")
    d.tensor((rows, depth), dtype)
    d.tensor((depth, columns), dtype)
    body = ["T.warp_id([1])", "T.lane_id([32])"]
    for n, tensor in enumerate(d.made):
        kind = f'{tensor.shape}, {tensor.dtype!r}, scope="local", layout=LAYOUTS[{n}]'
        body += [f"t{n} = T.alloc_buffer({kind})", f"Tx.warp.copy(t{n}, x{n})"]
    body += [f"Tx.warp.gemm(t0, t1, t2, t0, beta={beta})", "Tx.warp.copy(x0, t0)"]
    prelude = _FRAGMENTS.format(rows, columns, depth)
    return kernel(d, body, lambda c, a, b: {0: a @ b + beta * c}, 80, prelude)


_FLAG, _FLOATS = (False, True), ("float32", "float16", "bfloat16")
_TILE = {
    "scope": tuple(_SCOPES),
    "threads": (32, 64, 96, 128),
    "rows": (32, 1, 4, 5, 8),
    "columns": (4, 1, 2, 7, 8, 32, 33),
    "margin": (0, 1, 2, 4),
    "dtype": _FLOATS,
}
_MAPS = {**_TILE, "storage": ("shared", "local"), "operand": ("region", "constant", "row")}
RECIPES = {
    **{
        f"tile {name}": Recipe(ORIGIN, {"primitive": tuple(names), **_MAPS}, _elementwise)
        for name, names in (("arithmetic", [*ELEMENTWISE][:6]), ("function", [*ELEMENTWISE][6:]))
    },
    "tile reduction": Recipe(
        ORIGIN,
        {
            "primitive": ("sum", "max", "min"),
            **_TILE,
            "axis": (1, 0),
            "accumulate": _FLAG,
            "storage": ("local", "shared"),
        },
        _reduction,
    ),
    "tile copy": Recipe(
        ORIGIN,
        {
            **_TILE,
            "dtype": ("float32", "float16", "int8", "float64"),
            "asynchronous": _FLAG,
            "transposed": _FLAG,
        },
        _copy,
    ),
    "tile permutation": Recipe(
        ORIGIN,
        {"rows": (4, 1, 2, 8, 16), "dtype": ("uint32", "float32", "float16", "uint8")},
        _permutation,
    ),
    "tile gemm": Recipe(
        ORIGIN,
        {
            "rows": (16, 32),
            "columns": (8, 16, 24),
            "depth": (16, 32, 48),
            "dtype": ("float16", "bfloat16"),
            "beta": (0.0, 1.0),
        },
        _gemm,
    ),
}
