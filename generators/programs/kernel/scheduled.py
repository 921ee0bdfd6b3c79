"""A workload under a GPU schedule, which must not change its meaning."""

from collections.abc import Sequence
from typing import Literal

from pydantic import Field

from generators.arithmetic import Arithmetic, Program, Value
from generators.build import Build
from generators.inputs import Input
from generators.programs.kernel.steps import Schedule, Step
from generators.programs.kernel.workload import Workload


class Scheduled(Program):
    type: Literal["scheduled"] = "scheduled"
    workload: Workload
    steps: tuple[Step, ...] = Field(default=(), max_length=64)

    def is_kernel(self) -> bool:
        return True

    def operators(self) -> tuple[str, ...]:
        return tuple(step.action for step in self.steps)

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
