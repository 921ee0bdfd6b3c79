import pytest

from generators.programs.graph.basic_operators import BASIC_OPERATORS
from oracles.outcome import Outcome, Setup, Symptom
from tests.support import PASSES, STOCK, chain, patched, tensor
from triage.dedup.basic_operators import broken_basic_operator, plain_cases


@pytest.mark.parametrize("setup", [STOCK, Setup()], ids=["stock", "fixed"])
def test_no_basic_operator_is_broken_and_hides_other_bugs(sandbox, setup):
    cases = list(plain_cases(BASIC_OPERATORS, "sm_80"))
    assert {op for case in cases for op in case.program.operators()} == set(BASIC_OPERATORS)
    for case in cases:
        assert sandbox.judge(case, setup).verdict == "pass", case.describe()


WRONG = Outcome(
    verdict="finding",
    symptom=Symptom(kind="wrong-result", stage="compare", message="wrong values", silent=True),
    basic_operators=("exp",),
)


def broken_when_judged_as(outcome, setup):
    return broken_basic_operator(chain(tensor((2,)), "silu"), WRONG, setup, lambda *_: outcome)


@pytest.mark.parametrize("verdict", ["inconclusive", "unsupported", "harness-error"])
def test_a_basic_operator_that_could_not_be_judged_is_tried_again(verdict):
    setup = patched(f"# {verdict}")
    assert broken_when_judged_as(Outcome(verdict=verdict), setup) is None
    case, _ = broken_when_judged_as(WRONG, setup)
    assert case.program.operators() == ("exp",)


def test_a_basic_operator_that_has_passed_is_not_tried_again():
    setup = patched("# passes")
    assert broken_when_judged_as(PASSES, setup) is None
    assert broken_when_judged_as(WRONG, setup) is None
