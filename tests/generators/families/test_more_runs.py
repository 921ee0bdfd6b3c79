"""At a card's scale, one build is run on several sets of values and at real sizes."""

from random import Random

import numpy as np
import pytest

from generators.case import Case
from generators.families import draw_case
from generators.families.more_runs import MOST_ELEMENTS, REAL_SIZES, REFILLS, with_more_runs
from generators.inputs import Fill
from generators.programs.graph.nodes import Node
from generators.shrinkers.builds import run_once
from oracles.outcome import Setup
from tests.support import chain, graph, tensor

ROWS = chain(tensor((3, 4)).but(symbols=("n", None)), "negative")


def test_a_card_gets_more_runs_and_the_simulator_does_not():
    assert all(draw_case(["matvec"], 1, index, 16)[1].refills for index in (1, 2))
    assert not any(draw_case(["matvec"], 1, index)[1].refills for index in (1, 2))


def test_each_run_has_other_values_even_once_the_case_is_stored():
    case = with_more_runs(ROWS, Random(0))
    stored = Case.model_validate_json(case.explicit().model_dump_json())
    first, large, *refilled = (feed["x"] for feed in stored.feeds())
    assert large.shape[0] in REAL_SIZES
    assert len({each.tobytes() for each in (first, *refilled)}) == 1 + REFILLS
    np.testing.assert_equal(stored.feeds(), case.feeds())


@pytest.mark.parametrize("seed", range(5))
def test_a_real_size_keeps_a_square_result_within_bounds(seed):
    column = tensor((3, 1)).but(symbols=("n", None))
    row = tensor((1, 3), name="y").but(symbols=(None, "n"))
    case = graph((column, row), Node(op="add", operands=("x", "y"), results=("z",)))
    [sizes] = with_more_runs(case, Random(seed)).reruns
    assert 64**2 < sizes["n"] ** 2 <= MOST_ELEMENTS


def test_values_that_make_a_case_undefined_are_left_out():
    divisor = tensor((1,), "int32", "y").but(data=Fill(mode="whole", seed=0, low=0, high=1))
    node = Node(op="floor_divide", operands=("x", "y"), results=("z",))
    cases = [
        with_more_runs(graph((tensor([4], "int32"), divisor), node), Random(n)) for n in range(6)
    ]
    assert 0 < sum(len(each.refills) for each in cases) < 6 * REFILLS
    assert all(feed["y"] == 1 for each in cases for feed in each.feeds())


def test_a_bug_that_only_later_values_show_is_found_and_reduced_to_them(sandbox):
    """Stock TVM gives NaN for a power of a negative base."""
    node = Node(op="power", operands=("x", "y"), results=("z",))
    case = graph((tensor([2.0]), tensor([2.0], name="y")), node)
    refills = [{"x": Fill(mode="whole", low=low, high=low + 1)} for low in (3, -3)]
    stock = Setup(fixes=False, quick=True)
    cases = [case.but(refills=refills), *run_once(case.but(refills=refills))]
    shown = [str(sandbox.judge(each, stock)) for each in cases]
    assert shown == ["wrong-result: wrong values", "pass", "pass", "wrong-result: wrong values"]
