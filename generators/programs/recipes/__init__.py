"""A program made from a row of the recipe table."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, Self

import numpy as np
from pydantic import JsonValue, model_validator

from generators.arithmetic import Undefined
from generators.build import Build
from generators.case import Calling, Case, Shrinkers
from generators.handling import Handling
from generators.inputs import Input
from generators.programs.computed import Computed
from generators.programs.recipes import (
    attention,
    hopper,
    kv_cache,
    laid_out,
    layers,
    operators,
    paged_cache,
    teamwork,
    tensor_cores,
    tiles,
)
from generators.programs.recipes.recipe import Inputs, Made, Recipe
from generators.shrinkers import builds

_TOPICS = (
    attention,
    hopper,
    kv_cache,
    laid_out,
    layers,
    operators,
    paged_cache,
    teamwork,
    tensor_cores,
    tiles,
)
RECIPES: dict[str, Recipe] = {name: row for each in _TOPICS for name, row in each.RECIPES.items()}


class FromRecipe(Computed):
    type: Literal["recipe"] = "recipe"
    recipe: str
    options: dict[str, JsonValue]
    seed: int = 0

    @model_validator(mode="after")
    def _has_known_options(self) -> Self:
        """They are written into Python, so a stored case may hold no others."""
        known = RECIPES[self.recipe].options if self.recipe in RECIPES else {}
        if not known or known.keys() != self.options.keys():
            raise ValueError(f"unknown recipe {self.recipe!r}, or not its options")
        if odd := [name for name, value in self.options.items() if value not in known[name]]:
            raise ValueError(f"{self.recipe} takes no such {odd[0]}")
        return self

    def _make(self) -> tuple[Made, Inputs]:
        inputs = Inputs(self.seed)
        return RECIPES[self.recipe].make(inputs, **self.options), inputs

    def case(self, build: Build) -> Case:
        """Raises `Undefined` if the options do not go together."""
        return Case(program=self, inputs=tuple(self._make()[1].made), build=build)

    @property
    def calling(self) -> Calling:
        return self._make()[0].calling

    @property
    def handling(self) -> Handling:
        made, inputs = self._make()
        return made.handling.but(layout=inputs.layout, importer=RECIPES[self.recipe].origin)

    @property
    def least_arch(self) -> int:
        return self._make()[0].least_arch

    @property
    def is_exact(self) -> bool:
        return self._make()[0].is_exact

    def source(self, inputs: Sequence[Input], build: Build) -> str:
        return self._make()[0].source

    def meaning(self, arrays: Sequence[np.ndarray]) -> Sequence[np.ndarray]:
        return self._make()[0].meaning(*arrays)

    def operators(self) -> tuple[str, ...]:
        return (self.recipe,)

    def _unusual(self) -> dict[str, JsonValue]:
        plainest = RECIPES[self.recipe].options
        return {name: value for name, value in self.options.items() if value != plainest[name][0]}

    def size(self) -> int:
        plainest_first = RECIPES[self.recipe].options
        return sum(plainest_first[name].index(value) for name, value in self.options.items())

    def traits(self) -> set[str]:
        """A size is named without its value: one bug shows at several."""
        unusual = self._unusual().items()
        return {self.recipe, *(f"{k}={v}" if isinstance(v, str) else k for k, v in unusual)}

    def describe(self, inputs: Sequence[Input]) -> str:
        return f"{self.recipe}({', '.join(f'{k}={v}' for k, v in self._unusual().items())})"

    def shrinkers(self, case: Case[Any]) -> Shrinkers:
        return Shrinkers((_use_plainer_options, *builds.OPTIONS), (), lambda case: True)


def _use_plainer_options(case: Case[FromRecipe]) -> Iterator[Case]:
    program = case.program
    for name, values in RECIPES[program.recipe].options.items():
        for value in values[: values.index(program.options[name])][:2]:
            try:
                yield program.but(options=program.options | {name: value}).case(case.build)
            except Undefined:
                continue
