"""The `target-attrs` family: sparse or unusual targets, and functions that carry their own."""

from typing import Literal, get_args

from hypothesis import strategies as st

from generators.arithmetic import Arithmetic, Undefined, Value
from generators.build import Build, Pipeline
from generators.case import Case
from generators.families.draws import KernelChoices
from generators.families.matvec import matvec_cases
from generators.inputs import Input
from generators.plan import Plan
from generators.programs.kernel.mixed import Function, Mixed, Operation

# Each value is true of every card, or promises less than the card has.
_ATTRIBUTES = {
    "max_shared_memory_per_block": (16384, 32768, 49152),
    "max_threads_per_block": (256, 512, 1024),
    "max_num_threads": (64, 96, 256, 512, 1024),
    "thread_warp_size": (32,),
    "registers_per_block": (32768, 65536),
    "l2_cache_size_bytes": (0, 1 << 20),
}
_PIPELINES: dict[Pipeline, int] = {"default": 6, "all-rules": 1, "fallback": 1}
_TARGETS: dict[Literal["cuda", "llvm"] | None, int] = {None: 2, "cuda": 1, "llvm": 1}
_EXTENTS = (1, 2, 3, 4, 5, 8, 13, 32, 33)
_MAX_ELEMENTS = 2048


@st.composite
def target_attrs_cases(draw: st.DrawFn, plan: Plan) -> Case:
    d = KernelChoices(draw)
    if d.percent(75):
        return _mixed(d, plan, _unusual(d, d.build()))
    # Of all graphs, these meet the rules that read the most attributes.
    case = draw(matvec_cases(plan))
    return case.but(build=_unusual(d, case.build))


def _unusual(d: KernelChoices, build: Build) -> Build:
    percent = d.pick((0, 25, 60))
    attributes = {
        name: d.pick(values) for name, values in _ATTRIBUTES.items() if d.percent(percent)
    }
    return build.but(attributes=attributes, name_arch=d.percent(70))


def _mixed(d: KernelChoices, plan: Plan, build: Build) -> Case:
    rank = d.weighted({1: 1, 2: 4, 3: 1})
    shape = tuple(d.pick(_EXTENTS if axis < 2 else _EXTENTS[:3]) for axis in range(rank))
    symbolic = d.percent(40)
    tensor = Input(
        name="x",
        shape=shape,
        dtype=d.weighted({"float32": 4, "float16": 1, "int32": 2, "int64": 1}),
        data=d.fill("whole" if d.percent(60) else "real", -2, 2),
        symbols=("n", *[None] * (rank - 1)) if symbolic else (),
    )
    functions: tuple[Function, ...] = ()
    for _ in range(d.pick((1, 2, 2, 3))):
        fitting = [
            operation
            for operation in get_args(Operation)
            if _fits((*functions, Function(operation=operation)), tensor, plan)
        ]
        target = d.weighted(_TARGETS)
        limit = d.pick((None, 64, 256)) if target == "cuda" else None
        operation = d.pick(fitting)
        functions += (Function(operation=operation, target=target, max_num_threads=limit),)
    return Case(
        program=Mixed(functions=functions, verifies_memory=d.percent(35)),
        inputs=(tensor,),
        build=build.but(pipeline=d.weighted(_PIPELINES)),
    )


def _fits(functions: tuple[Function, ...], tensor: Input, plan: Plan) -> bool:
    """Whether the last function is defined here and grows no large tensor. A transpose is."""
    if functions[-1].operation == "transpose":
        return True
    try:
        (result,) = Mixed(functions=functions).evaluate(
            {tensor.name: Value.of(tensor.array())}, Arithmetic()
        )
    except Undefined:
        return False
    # Far enough from overflow that no other rounding reaches it.
    small = abs(result.array).max() < 2**13
    return bool(small and result.array.size <= max(_MAX_ELEMENTS * plan.scale, tensor.size))
