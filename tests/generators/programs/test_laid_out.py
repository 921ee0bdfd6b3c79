"""A drawn layout is spelled for TVM, and read by our own loops. TVM must agree with both."""

import contextlib
import random

import pytest

from generators.arithmetic import Undefined
from generators.families.recipes import RECIPE_FAMILIES
from generators.programs.recipes import RECIPES
from generators.programs.recipes.layouts import Digit, packed
from tests.support import QUICK, from_recipe

SPREAD = {"across": 4, "outer_rows": 2, "outer_columns": 2, "inner_columns": 2}


@pytest.mark.parametrize(
    ("options", "strides"),
    [
        ({"order": (0, 1, 2)}, (12, 4, 1)),
        ({"order": (2, 1, 0)}, (1, 2, 6)),
        ({"order": (0, 1, 2), "step": 2}, (24, 8, 2)),
        ({"order": (0, 1, 2), "pad": 1}, (15, 5, 1)),
    ],
)
def test_digits_are_packed_in_their_order(options, strides):
    assert packed((2, 3, 4), **options) == list(map(Digit, (2, 3, 4), strides))


@pytest.mark.parametrize(
    ("recipe", "options"),
    [
        ("laid-out copy", {"route": "shared to local", "result": "columns", "operand": "blocks"}),
        ("laid-out copy", {"route": "global to pool", "result": "swizzled by 1", "groups": 2}),
        ("laid-out function", {"primitive": "sub", "last": "row", "part": "half of columns"}),
        ("laid-out function", {"primitive": "cast", "storage": "local", "cast_to": "float16"}),
        ("laid-out reduction", {"storage": "local", "totals": "each", "accumulate": True}),
        ("laid-out reduction", {"scope": "cta", "threads": 64, "axes": [-2]}),
    ],
)
def test_a_primitive_gives_what_its_formula_does(sandbox, recipe, options):
    outcome = sandbox.judge(from_recipe(recipe, **SPREAD | options), QUICK)
    assert outcome.verdict == "pass", outcome.message


@pytest.mark.parametrize(
    "recipe", [name for name in RECIPE_FAMILIES["tirx"] if "tcgen" not in name]
)
def test_a_drawn_kernel_of_each_recipe_passes(sandbox, recipe):
    choose, verdicts = random.Random(0).choice, []
    while "pass" not in verdicts and len(verdicts) < 8:
        options = {name: choose(values) for name, values in RECIPES[recipe].options.items()}
        with contextlib.suppress(Undefined):
            case = from_recipe(recipe, **options).for_at_least("sm_80")
            verdicts.append(sandbox.judge(case, QUICK).verdict)
    assert {*verdicts} - {"unsupported"} == {"pass"}


@pytest.mark.parametrize(
    "options", [{"first": "halved", "at_run_time": True}, {"first": "interleaved", "rows": 12}]
)
def test_a_view_that_no_layout_describes_is_declined(sandbox, options):
    assert sandbox.judge(from_recipe("tile view", **options), QUICK).verdict == "unsupported"


def test_a_tile_that_no_thread_could_hold_is_not_drawn():
    with pytest.raises(Undefined, match="too many registers"):
        from_recipe("laid-out copy", outer_rows=3, outer_columns=4, inner_columns=8)
