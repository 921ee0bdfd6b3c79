"""A case: a program, its inputs, and how to build it."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field, NonNegativeInt, model_validator

from generators.build import Build
from generators.frozen import Frozen
from generators.inputs import Input
from generators.programs.graph import Graph
from generators.programs.kernel import Mixed, Scheduled, Staging
from generators.programs.script import OnnxModel, Script

AnyProgram = Graph | Staging | Mixed | Scheduled | OnnxModel | Script
Feed = dict[str, np.ndarray]


class Case(Frozen):
    program: Annotated[AnyProgram, Field(discriminator="type")]
    inputs: tuple[Input, ...]
    build: Build = Build()
    # Further runs of the one build, each with these sizes for the inputs' symbols.
    reruns: tuple[dict[str, NonNegativeInt], ...] = ()

    @model_validator(mode="after")
    def _has_distinct_inputs(self) -> Self:
        if len({tensor.name for tensor in self.inputs}) != len(self.inputs):
            raise ValueError("two inputs have the same name")
        return self

    def built_with(self, **options: object) -> Self:
        return self.but(build=self.build.but(**options))

    def feeds(self) -> list[Feed]:
        """For each run, the value of every input, constants included."""
        first = {tensor.name: tensor.array() for tensor in self.inputs}
        later = [{t.name: t.resized(sizes) for t in self.inputs} for sizes in self.reruns]
        return [first, *later]

    def explicit(self) -> Self:
        """The same case with every value spelled out, so that it depends on no generator."""
        return self.but(inputs=tuple(tensor.explicit() for tensor in self.inputs))

    def describe(self) -> str:
        return self.program.describe(self.inputs)
