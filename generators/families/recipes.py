"""The families whose programs are rows of the recipe table."""

from collections.abc import Callable, Mapping

from hypothesis.strategies import SearchStrategy

from generators.arithmetic import Undefined
from generators.build import Build
from generators.case import Case
from generators.families.graph_case import family
from generators.ops.draw import Choices
from generators.plan import Plan
from generators.programs.recipes import (
    FromRecipe,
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
from generators.programs.recipes.recipe import Recipe

RECIPE_FAMILIES = {
    "tensor-cores": tensor_cores.RECIPES,
    "tirx": tiles.RECIPES
    | laid_out.RECIPES
    | fragments.RECIPES
    | views.RECIPES
    | teamwork.RECIPES
    | staging.RECIPES
    | device_functions.RECIPES
    | tensor_maps.RECIPES
    | hopper.RECIPES,
    "llm": attention.RECIPES
    | kv_cache.RECIPES
    | layers.RECIPES
    | operators.RECIPES
    | paged_cache.RECIPES,
}


def recipe_cases(recipes: Mapping[str, Recipe]) -> Callable[[Plan], SearchStrategy[Case]]:
    @family
    def cases(choices: Choices, plan: Plan) -> Case:
        name = choices.pick(list(recipes))
        while True:
            options = {key: choices.pick(values) for key, values in recipes[name].options.items()}
            try:
                case = FromRecipe(recipe=name, options=options, seed=choices.seed()).case(Build())
            except Undefined:
                continue
            has_more_rules = case.program.calling == "relax" and choices.flag()
            return case.built_with(pipeline="all-rules") if has_more_rules else case

    return cases


tensor_core_cases, tile_cases, llm_cases = map(recipe_cases, RECIPE_FAMILIES.values())
