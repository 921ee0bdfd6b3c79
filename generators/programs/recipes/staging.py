"""TIRx's library for staging data: a pool of shared memory, pipelines, and the roles of warps."""

import numpy as np

from generators.arithmetic import require
from generators.programs.recipes.recipe import Inputs, Made, Recipe
from generators.programs.recipes.sheets import FLAG
from generators.programs.recipes.tiles import ORIGIN, SYNC, kernel

_PRELUDE = """\
from tvm.tirx.cuda.lang.pipeline import Pipeline, PipelineState
from tvm.tirx.cuda.lang.warp_role import WarpgroupRole, WarpRole

"""
_PLACES = ("first", "second", "third")


def _pooled(d: Inputs, align: int, is_reused: bool, **o: int | str) -> Made:
    """Tiles are filled in turn and then stored in reverse, so any overlap shows."""
    body = ["tid = T.thread_id([32])", "pool = T.SMEMPool()"]
    sizes = [int(o[f"{place}_size"]) for place in _PLACES]
    for n, (place, size) in enumerate(zip(_PLACES, sizes, strict=True)):
        d.tensor((size,), str(o[place]), (1, 100))
        body += ["pool.move_base_to(0)"] * (is_reused and n == 2)
        body.append(f"t{n} = pool.alloc(({size},), {o[place]!r}, align={align})")
    body.append("pool.commit()")
    for turn in ([0, 1], [2]) if is_reused else ([0, 1, 2],):
        for move in "t{0}[k] = x{0}[k]", "x{0}[k] = t{0}[{1} - k]":
            for n in turn:
                line = move.format(n, sizes[n] - 1)
                body += [f"for k in range(tid, {sizes[n]}, 32):", f"    {line}", SYNC]
    made = kernel(d, body, lambda *xs: {n: x[::-1] for n, x in enumerate(xs)})
    return made._replace(is_exact=True)


def _pipeline(
    d: Inputs,
    stages: int,
    turns: int,
    full: str,
    role: str,
    consumers: int,
    arrival: str,
    **o: bool,
) -> Made:
    """One group fills a ring of stages, and each of the others stores them all."""
    threads = 32 if role == "warp" else 128
    require(role != "range" or consumers > 1, "a range has several groups")
    d.output((consumers, turns, threads), "int32")
    d.tensor((turns, threads), "int32", (0, 100))
    who = "me == 0" if arrival != "each" else "True"
    count = 1 if arrival != "each" else threads

    def arrive(barrier: str, state: str, number: str) -> list[str]:
        call = f"ring.{barrier}.arrive({state}.stage"
        joined = "T.cuda.warp_sync()" if role == "warp" else f"T.cuda.warpgroup_sync({number} + 1)"
        by_one = [f"{call}, pred={who})"] if arrival == "pred" else [f"if {who}:", f"    {call})"]
        return [joined, *by_one, f"{state}.advance()"]

    def acting(which: object, state: str, phase: int, steps: list[str]) -> list[str]:
        kind = "WarpRole" if role == "warp" else "WarpgroupRole"
        start = [f"{state} = PipelineState({stages}, phase={phase})", f"for i in range({turns}):"]
        lines = [*start, *(f"    {each}" for each in steps)]
        return [f"with {kind}(g, {which}):", *(f"    {each}" for each in lines)]

    offset = int(o["offset_phase"])
    counts = f"init_full={count}, init_empty={count * consumers}, empty_phase_offset={offset}"
    fill = ["ring.empty.wait(put.stage, put.phase)", "tile[put.stage, me] = x1[i, me]"]
    use = ["ring.full.wait(get.stage, get.phase)"]
    use += [f"x0[g - 1, i, me] = tile[get.stage, {threads - 1} - me]"]
    groups = [(1, consumers + 1)] if role == "range" else range(1, consumers + 1)
    body = [
        f"g = T.{'warp' if role == 'warp' else 'warpgroup'}_id([{consumers + 1}])",
        f"me = T.{'lane_id' if role == 'warp' else 'thread_id_in_wg'}([{threads}])",
        "pool = T.SMEMPool()",
        f"ring = Pipeline(pool, {stages}, full={full!r}, empty='mbar', {counts})",
        f"tile = pool.alloc(({stages}, {threads}), 'int32', align=16)",
        *("pool.commit()", SYNC),
        *acting(0, "put", 1 - offset, fill + arrive("full", "put", "0")),
        *(line for n in groups for line in acting(n, "get", 0, use + arrive("empty", "get", "g"))),
    ]
    made = kernel(d, body, lambda y, x: {0: np.broadcast_to(x[:, ::-1], y.shape)}, 90, _PRELUDE)
    return made._replace(is_exact=True)


RECIPES = {
    "pooled tiles": Recipe(
        ORIGIN,
        {
            **dict.fromkeys(_PLACES, ("float32", "uint8", "float16", "int64", "int16")),
            **{f"{place}_size": (4, 1, 3, 6, 16, 33) for place in _PLACES},
            "align": (0, 16, 8, 128),
            "is_reused": FLAG,
        },
        _pooled,
    ),
    "pipeline of roles": Recipe(
        ORIGIN,
        {
            "stages": (1, 2, 3),
            "turns": (2, 1, 4, 7),
            "full": ("mbar", "tma"),
            "role": ("warp", "warpgroup", "range"),
            "consumers": (1, 2),
            "arrival": ("each", "if", "pred"),
            "offset_phase": FLAG,
        },
        _pipeline,
    ),
}
