"""A workload under a GPU schedule, which must not change its meaning."""

from collections.abc import Iterator, Sequence
from typing import ClassVar, Literal

from pydantic import Field

from generators.arithmetic import Arithmetic, Value
from generators.build import Build
from generators.case import Calling, Case, Program, Shrinkers
from generators.inputs import Input
from generators.programs.kernel.shrinkers import (
    in_each,
    reshaped,
    restore_defaults,
    with_a_default,
    without,
)
from generators.programs.kernel.steps import Schedule, Step
from generators.programs.kernel.workload import WINDOW, Workload
from generators.shrinkers import usual

# These only shape the loops that other schedule steps go wrong on, in any number of ways.
_LOOP_STEPS = {"split", "fuse", "reorder", "bind", "vectorize", "unroll"}
# These mostly move an error of another step to where it shows.
_INLINING_STEPS = {"compute_inline", "fuse_epilogue"}


class Scheduled(Program):
    type: Literal["scheduled"] = "scheduled"
    calling: ClassVar[Calling] = "kernel"
    workload: Workload
    steps: tuple[Step, ...] = Field(default=(), max_length=64)

    def operators(self) -> tuple[str, ...]:
        return tuple(step.action for step in self.steps)

    def traits(self) -> set[str]:
        steps = set(self.operators()) - _LOOP_STEPS
        return steps - _INLINING_STEPS or steps

    def shrinkers(self, case: Case) -> Shrinkers:
        details = shrink_axes, in_each("steps"), in_each("steps", smaller_steps)
        return usual((drop_steps, restore_defaults, simplify_workload), details)

    def describe(self, inputs: Sequence[Input]) -> str:
        steps = ", ".join(dict.fromkeys(self.operators()))
        return self.workload.describe(inputs) + (steps and f" under {steps}")

    def evaluate(self, inputs: dict[str, Value], arithmetic: Arithmetic) -> list[Value]:
        return [self.workload.evaluate(list(inputs.values()), arithmetic)]

    def source(self, inputs: Sequence[Input], build: Build) -> str:
        lines = [
            "from tvm import te",
            "",
            *self.workload.lines(inputs),
            "sch = s_tir.Schedule(func)",
            *Schedule(self.workload, inputs, self.steps).lines,
            "mod = sch.mod",
        ]
        return "\n".join(lines) + "\n"


def drop_steps(case: Case[Scheduled]) -> Iterator[Case]:
    steps = case.program.steps
    for n in range(len(steps)):
        yield case.edited(steps=without(steps, n))
    # A step picks its loop by position, so dropping one can send the next to another loop.
    for n in range(len(steps) - 1):
        yield case.edited(steps=steps[:n] + steps[n + 2 :])


def smaller_steps(step: Step) -> Iterator[Step]:
    yield from (step.but(factor=factor) for factor in (2, 3, 4) if factor < step.factor)
    yield from (step.but(at=at) for at in (1, 2) if at < step.at)


def simplify_workload(case: Case[Scheduled]) -> Iterator[Case]:
    workload = case.program.workload
    for n in range(2) if workload.operands[1:] else ():
        output = "".join(axis for axis in workload.output if axis in workload.operands[n])
        alone = workload.but(operands=(workload.operands[n],), output=output)
        yield case.edited(workload=alone).but(inputs=(case.inputs[n],))
    for simpler in with_a_default(workload):
        yield case.edited(workload=simpler)


def shrink_axes(case: Case[Scheduled]) -> Iterator[Case]:
    """Drops or shortens an axis in all the operands that have it."""
    workload = case.program.workload
    extents = workload.extents([tensor.shape for tensor in case.inputs])

    def resized(changed: dict[str, int], operands: tuple[str, ...]) -> Case:
        shapes = [tuple(changed[axis] for axis in axes) for axes in operands]
        return case.but(inputs=tuple(map(reshaped, case.inputs, shapes)))

    axes = [axis for axis in extents if axis != WINDOW or not workload.radius]
    for axis in axes:
        operands = tuple(subscripts.replace(axis, "") for subscripts in workload.operands)
        fewer = workload.but(operands=operands, output=workload.output.replace(axis, ""))
        yield resized(extents, operands).edited(workload=fewer)
    for axis in axes:
        extent = extents[axis]
        for shorter in sorted({1, 2, 3, extent // 2, extent - 1}):
            if 0 < shorter < extent:
                yield resized(extents | {axis: shorter}, workload.operands)
