import pytest

from fuzz.sandbox.messages import Request, Service
from generators.family_rows import CORE_FAMILIES
from tests.support import QUICK, STOCK, misjudged, shortest, showing
from triage.corpus.store import Corpus


@pytest.mark.parametrize("family", [*CORE_FAMILIES, "passes", "control-flow", "tir", "primitives"])
def test_it_agrees_with_the_reference_at_every_step_of_a_passing_case(sandbox, family):
    """`python -m benchmarks.interpreter` does this for many, and for large ones."""
    case = next(each for each in shortest(family) if sandbox.judge(each, QUICK).verdict == "pass")
    steps = sandbox.call(Request(QUICK, Service.audit, case))
    assert len(steps) > 5
    # Legalisation gives a sum over a symbolic 0 no first value (81d1b0), and dlight mends it.
    if any(tensor.size == 0 and tensor.symbols for tensor in case.inputs):
        steps = steps[-5:]
    assert misjudged(steps) == []


@pytest.mark.parametrize(
    ("known", "said"),
    [
        ("5289fb", "memory"),
        ("ea0983", "race"),
        ("33b714", "race"),
        ("df1335", "wrong-result"),
        ("262e3a", "launch"),
    ],
)
def test_it_sees_each_kind_of_fault_in_the_last_tir(sandbox, tmp_path, known, said):
    entry = Corpus(tmp_path).get(known)
    steps = sandbox.call(Request(showing(entry), Service.audit, entry.case))
    assert said in steps[-1][1]


def test_it_says_what_it_does_not_model(sandbox, tmp_path):
    steps = sandbox.call(Request(STOCK, Service.audit, Corpus(tmp_path).get("20be76").case))
    assert steps[0][1] == "unjudged: the interpreter does not model the operator relax.nonzero"
