"""How TIRx's threads and blocks share work: their indices, tile schedulers, and reductions."""

import math

import numpy as np

from generators.arithmetic import require
from generators.programs.recipes.recipe import Inputs, Made, Recipe
from generators.programs.recipes.tiles import ORIGIN, UFUNCS, kernel

# The arguments after its name, and its indices.
_SCHEDULERS = {
    "ClusterPersistentScheduler2D": (
        "{rows}, {columns}, {blocks}, {group}, {cluster}, 1, {serpentine}",
        "s.m_idx, s.n_idx, 0",
    ),
    "GroupMajor3D": ("{rows}, {columns}, {depth}, {group}, {blocks}", "s.m_idx, s.n_idx, s.k_idx"),
    "FlashAttentionLinearScheduler": (
        "{rows}, {columns}, {depth}, {blocks}",
        "s.batch_idx, s.head_idx, s.m_block_idx",
    ),
    "FlashAttentionLPTScheduler": (
        "{rows}, {columns}, {depth}, {group}, {blocks}",
        "s.batch_idx, s.head_idx, s.m_block_idx",
    ),
}
# The threads of its group, those between its steps, and its extent where that is fixed.
_INDICES = {
    "lane_id": (32, 1, 32),
    "warp_id": (32, 32, 0),
    "warpgroup_id": (128, 128, 0),
    "warp_id_in_wg": (128, 32, 4),
    "thread_id_in_wg": (128, 1, 128),
}


def _schedule(d: Inputs, scheduler: str, at_run_time: bool, **sizes: int) -> Made:
    """Its blocks must visit each tile once."""
    arguments, indices = _SCHEDULERS[scheduler]
    require(not at_run_time or "m_idx" in indices, "only a product's rows may come at run time")
    rows = sizes["rows"] * (sizes["cluster"] if "{cluster}" in arguments else 1)
    d.output((rows, sizes["columns"], sizes["depth"] if "{depth}" in arguments else 1), "int32")
    d.given([rows])
    given = arguments.format_map(sizes | {"rows": "x1[0]" if at_run_time else rows})
    body = [
        "T.thread_id([1])",
        f's = {scheduler}("s", {given})',
        "s.init(block)",
        "while s.valid():",
        f"    T.cuda.atomic_add(T.address_of(x0[{indices}]), 1)",
        "    s.next_tile()",
    ]
    prelude = f"from tvm.backend.cuda.lang.tile_scheduler import {scheduler}\n\n"
    made = kernel(d, body, lambda visits, _: {0: visits + 1}, 0, prelude, sizes["blocks"])
    return made._replace(is_exact=True)


def _reduction(
    d: Inputs, primitive: str, scope: str, warps: int, width: int, turns: int, dtype: str, low: int
) -> Made:
    threads = 32 * warps
    require(low < 4 or ("int" in dtype and primitive != "sum"), "its result would round or wrap")
    for _ in range(2):
        d.tensor((turns, threads), dtype, (low, low + 2))
    how = width if scope == "warp" else f"{warps}, scratch.ptr_to([0])"
    body = [
        f"tid = T.thread_id([{threads}])",
        f'scratch = T.alloc_buffer(({warps},), {dtype!r}, scope="shared")',
        f"for turn in range({turns}):",
        f"    x0[turn, tid] = T.cuda.{scope}_reduce(x1[turn, tid], {primitive!r}, {how})",
    ]
    together = width if scope == "warp" else threads

    def compute(_: np.ndarray, x: np.ndarray) -> dict[int, np.ndarray]:
        totals = UFUNCS[primitive].reduce(x.reshape(turns, -1, together), -1)
        return {0: totals.repeat(together, -1)}

    return kernel(d, body, compute)._replace(is_exact=True)


def _indices(
    d: Inputs, threads: list[int], blocks: list[int], inferred: bool, dtype: str, **asked: bool
) -> Made:
    """Each thread stores its coarser indices, at the place that its finest ones give."""
    count, flat = math.prod(threads), np.arange(math.prod(threads))
    wanted = {name: _INDICES[name] for name in _INDICES if asked[name]}
    require(bool(wanted), "it stores nothing")
    require(all(count % unit == 0 for unit, *_ in wanted.values()), "a group is incomplete")
    finer = {"warp_id": "lane_id", "warpgroup_id": "thread_id_in_wg"}
    is_known = all(finer[name] in wanted for name in finer.keys() & wanted.keys())
    require(not inferred or is_known, "TVM infers an extent from that of the finer index")
    d.output((math.prod(blocks), count, len(wanted)), "int32")
    body, places = [], []
    for name, extents in ("cta", blocks), ("thread", threads):
        axes = [f"{name}{n}" for n in range(len(extents))]
        body.append(f"{', '.join(axes)} = T.{name}_id({extents}, dtype={dtype!r})")
        places.append(" + ".join(f"{a} * {math.prod(extents[:n])}" for n, a in enumerate(axes)))
    values = []
    for n, (name, (_, step, extent)) in enumerate(wanted.items()):
        given = None if inferred and not extent else [extent or count // step]
        body.append(f"{name} = T.{name}({given}, dtype={dtype!r})")
        body.append(f"x0[{', '.join(places)}, {n}] = T.int32({name})")
        values.append(flat // step % (extent or count))
    made = kernel(d, body, lambda x: {0: x + np.stack(values, -1)}, blocks=None)
    return made._replace(is_exact=True)


RECIPES = {
    "thread indices": Recipe(
        ORIGIN,
        {
            "threads": ([128], [32], [256], [96], [32, 4], [8, 16], [16, 2, 8], [1, 128], [48, 2]),
            "blocks": ([1], [3], [2, 3], [2, 1, 2]),
            "inferred": (False, True),
            "dtype": ("int32", "uint32"),
            **dict.fromkeys(_INDICES, (False, True)),
        },
        _indices,
    ),
    "tile schedule": Recipe(
        ORIGIN,
        {
            "scheduler": tuple(_SCHEDULERS),
            "rows": (1, 2, 3, 4, 5, 9),
            "columns": (1, 2, 3, 4, 7),
            "depth": (1, 2, 3),
            "blocks": (1, 2, 3, 7),
            "group": (1, 2, 3, 8),
            "cluster": (1, 2),
            "serpentine": (False, True),
            "at_run_time": (False, True),
        },
        _schedule,
    ),
    "thread reduction": Recipe(
        ORIGIN,
        {
            "primitive": tuple(UFUNCS),
            "scope": ("warp", "cta"),
            "warps": (1, 2, 4, 8),
            "width": (32, 2, 8),
            "turns": (1, 2),
            "dtype": ("float32", "int32", "float16", "float64", "int64", "uint32"),
            "low": (1, -3, 2**24 + 1),
        },
        _reduction,
    ),
}
