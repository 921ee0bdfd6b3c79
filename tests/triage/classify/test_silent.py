import pytest

from oracles.compare import Mismatch
from oracles.reference.oracle import DROPS_NAN, Judgement
from oracles.simulator.faults import Fault
from triage.classify.silent import from_fault, from_judgements

RIGHT = Judgement(by=("numpy",), compared=3)
MISMATCH = Mismatch(what="values", summary="1 of 3 differ")


def test_a_pass_adds_up_its_runs():
    outcome = from_judgements([RIGHT, RIGHT._replace(by=("numpy", "cupy"))], ())
    assert (outcome.verdict, outcome.judged_by, outcome.compared) == ("pass", ("numpy", "cupy"), 6)


def test_a_doubt_in_any_run_makes_the_case_inconclusive():
    outcome = from_judgements([Judgement(doubt="a tie"), RIGHT], ())
    assert (outcome.verdict, outcome.message) == ("inconclusive", "a tie")


@pytest.mark.parametrize(
    ("wrong", "message", "silent"),
    [
        (Judgement(mismatch=MISMATCH), "wrong values", True),
        (Judgement(mismatch=MISMATCH.but(is_slight=True)), "imprecise values", True),
        (Judgement(mismatch=MISMATCH, drops_nan=True), DROPS_NAN, False),
    ],
)
def test_a_mismatch_outweighs_a_doubt_and_is_silent_unless_it_drops_nan(wrong, message, silent):
    symptom = from_judgements([Judgement(doubt="a tie"), wrong], ()).symptom
    assert (symptom.message, symptom.silent) == (message, silent)


@pytest.mark.parametrize(("line", "quoted"), [(2, "y[i] = 0;"), (4, ""), (None, "")])
def test_a_fault_quotes_its_line_from_the_source_of_its_kernel(line, quoted):
    sources = ["void other() {\n  return;\n}", "void fill() {\n  y[i] = 0;\n}"]
    fault = Fault("memory", "global write out of bounds", "fill", line=line)
    assert from_fault(fault, sources).access.cuda_line == quoted
