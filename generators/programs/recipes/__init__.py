"""A program made from a row of the recipe table."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal

import numpy as np
from pydantic import JsonValue, ValidationInfo, field_validator

from generators.arithmetic import Undefined
from generators.build import Build
from generators.case import Calling, Case, Shrinkers
from generators.handling import Handling
from generators.inputs import Input
from generators.programs.computed import Computed
from generators.programs.recipes import (
    attention,
    device_functions,
    fragments,
    hopper,
    kv_cache,
    laid_out,
    layers,
    operators,
    paged_cache,
    staging,
    teamwork,
    tensor_cores,
    tensor_maps,
    tiles,
    views,
)
from generators.programs.recipes.recipe import Inputs, Made, Recipe
from generators.shrinkers import builds

_TOPICS = (
    attention,
    device_functions,
    fragments,
    hopper,
    kv_cache,
    laid_out,
    layers,
    operators,
    paged_cache,
    staging,
    teamwork,
    tensor_cores,
    tensor_maps,
    tiles,
    views,
)
RECIPES: dict[str, Recipe] = {name: row for each in _TOPICS for name, row in each.RECIPES.items()}


class FromRecipe(Computed):
    type: Literal["recipe"] = "recipe"
    recipe: str
    options: dict[str, JsonValue]
    seed: int = 0

    @field_validator("options")
    @classmethod
    def _known(cls, given: dict[str, JsonValue], info: ValidationInfo) -> dict[str, JsonValue]:
        """They are written into Python, so a case may hold no others. One left out is plainest."""
        if (recipe := info.data.get("recipe")) not in RECIPES:
            raise ValueError(f"unknown recipe {recipe!r}")
        known = RECIPES[recipe].options
        if odd := [name for name, value in given.items() if value not in known.get(name, ())]:
            raise ValueError(f"{recipe} takes no such {odd[0]}")
        return {name: values[0] for name, values in known.items()} | given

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
