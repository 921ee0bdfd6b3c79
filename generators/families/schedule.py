"""The `schedule` family: einsum-like workloads under random GPU schedules."""

import math
from typing import get_args

from hypothesis import strategies as st

from generators import dtypes
from generators.case import Case
from generators.families.draws import KernelChoices
from generators.inputs import Input
from generators.plan import Plan, narrowed
from generators.programs.kernel.scheduled import Scheduled
from generators.programs.kernel.steps import Action, Schedule, Step, Thread
from generators.programs.kernel.workload import WINDOW, Reducer, Unary, Workload

_DTYPES = {
    "float32": 8,
    "float16": 3,
    "bfloat16": 1,
    "float64": 1,
    "int32": 4,
    "int64": 1,
    "int16": 1,
    "int8": 1,
    "uint8": 1,
    "uint32": 1,
}
_EXTENTS = (1, 2, 3, 4, 5, 6, 7, 8, 12, 16, 17, 24, 31, 32, 33, 48, 64, 65, 100, 128)
_FACTORS = (1, 2, 2, 3, 4, 4, 5, 8, 8, 16, 32)
# The points of the iteration space, all of which one thread may be left to visit.
_MAX_WORK = 4096
# Splits that do not divide multiply the work; this bounds by how much.
_MAX_PADDING = 4
# How often each step is proposed, in percent. The workload decides whether it can be taken.
_PROPOSALS: tuple[tuple[Action, int], ...] = (
    *(("compute_inline", 60), ("compute_inline", 40), ("rfactor", 15), ("fuse", 30)),
    *(("split", 90), ("split", 60), ("reorder", 30), ("fuse", 15), ("split", 40)),
    *(("reorder", 20), ("vectorize", 25), ("cross_thread", 30), ("cache_write", 35)),
    *(("fuse_epilogue", 70), ("cache_shared", 40), ("cache_local", 20), ("cache_shared", 25)),
    *(("unroll", 30), ("unroll", 10), ("decompose_reduction", 35)),
)
_BINDINGS: dict[Thread, int] = {
    "threadIdx.x": 90,
    "blockIdx.x": 80,
    "threadIdx.y": 40,
    "vthread.x": 20,
    "blockIdx.y": 25,
    "threadIdx.z": 15,
    "blockIdx.z": 10,
}


@st.composite
def schedule_cases(draw: st.DrawFn, plan: Plan) -> Case:
    d = KernelChoices(draw)
    dtype = d.weighted(narrowed(_DTYPES, plan.route.dtypes))
    workload = _workload(d, dtype)
    inputs = _inputs(d, workload, dtype, plan)
    steps = [_step(d, action) for action, percent in _PROPOSALS if d.percent(percent)]
    steps += [
        Step(action="bind", at=d.pick(range(12)), thread=thread)
        for thread, percent in _BINDINGS.items()
        if d.percent(percent)
    ]
    kept: list[Step] = []
    for step in steps:
        if Schedule(workload, inputs, [*kept, step]).work <= _MAX_PADDING * _MAX_WORK * plan.scale:
            kept.append(step)
    program = Scheduled(workload=workload, steps=tuple(Schedule(workload, inputs, kept).taken))
    return Case(program=program, inputs=inputs, build=d.build())


def _workload(d: KernelChoices, dtype: str) -> Workload:
    output = "ijm"[: d.weighted({0: 1, 1: 5, 2: 10, 3: 3})]
    axes = output + "kl"[: d.weighted({0: 3 * bool(output), 1: 6, 2: 1})]
    operands = [axes]
    if d.percent(65):
        # Each axis belongs to one operand or to both, as a contracted one mostly does.
        owners = {
            axis: d.weighted({"0": 2, "1": 2, "01": 2 if axis in output else 16}) for axis in axes
        }
        operands = ["".join(axis for axis in axes if n in owners[axis]) for n in "01"]
    operands = [_shuffled(d, axes) if d.percent(30) else axes for axes in operands]
    radius = d.weighted({0: 12, 1: 2, 2: 1}) if operands[0] else 0
    if radius and operands[1:] and d.percent(50):
        operands[1] += WINDOW
    unary = [name for name in get_args(Unary) if name != "negative" or dtype not in dtypes.UNSIGNED]
    reducers: dict[Reducer, int] = {"sum": 4, "max": 1, "min": 1}
    return Workload(
        operands=tuple(operands),
        output=output,
        combine=d.weighted({"multiply": 4, "add": 2, "maximum": 1}),
        # A byte holds no long sum.
        reducer=d.weighted(reducers | ({"sum": 0} if dtype.endswith("int8") else {})),
        producer=d.pick(unary) if d.percent(25) else None,
        radius=radius,
        epilogue=d.pick(unary) if d.percent(30) else None,
    )


def _shuffled(d: KernelChoices, axes: str) -> str:
    return "".join(sorted(axes, key=lambda _: d.pick(range(256))))


def _inputs(d: KernelChoices, workload: Workload, dtype: str, plan: Plan) -> tuple[Input, ...]:
    extents = {WINDOW: 2 * workload.radius + 1}
    # With values up to 2, a term is at most 16 after the other stages, so that no sum overflows.
    longest_sum = min(dtypes.limits(dtype)[1] / 32, 2**20) if workload.reducer == "sum" else 2**20
    for axis in _shuffled(d, (workload.output + workload.reduced).replace(WINDOW, "")):
        room = _MAX_WORK * plan.scale / math.prod(extents.values())
        if axis in workload.reduced:
            room = min(room, longest_sum / math.prod(extents.get(k, 1) for k in workload.reduced))
        stretch = d.pick((1, math.isqrt(plan.scale)))
        extents[axis] = d.pick([n * stretch for n in _EXTENTS if n * stretch <= room] or [1])
    high = 2 if workload.reducer == "sum" and workload.reduced else 5
    whole = d.percent(60)
    return tuple(
        Input(
            name=f"a{n}",
            shape=tuple(extents[axis] for axis in axes),
            dtype=dtype,
            data=d.fill("whole" if whole else "real", -high, high),
        )
        for n, axes in enumerate(workload.operands)
    )


def _step(d: KernelChoices, action: Action) -> Step:
    factors: dict[Action, tuple[int, ...]] = {
        "split": _FACTORS,
        "rfactor": _FACTORS,
        "reorder": (1, 2, 3, 4),
        "vectorize": (2, 4),
        "cache_shared": (1, 1, 2, 4),
    }
    return Step(
        action=action,
        at=d.pick(range(12)),
        factor=d.pick(factors.get(action, (1,))),
        operand=d.pick((0, 1)) if action in ("cache_shared", "cache_local") else 0,
    )
