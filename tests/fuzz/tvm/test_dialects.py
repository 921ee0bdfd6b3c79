"""The interpreter, blame and the reduction of IR, on each earlier release."""

import pytest

from fuzz.sandbox.messages import Request, Service
from fuzz.tvm.identity import FFI_FOR, PINNED
from oracles.outcome import Setup
from tests.support import chain, misjudged, shortest, tensor
from triage.corpus.folders import SHIPPED
from triage.corpus.store import Corpus

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("releases")]


@pytest.fixture(params=[release for release in FFI_FOR if release != PINNED])
def setup(request):
    return Setup(tvm=request.param, fixes=False, quick=True)


@pytest.mark.parametrize("family", ["passes", "control-flow", "tir", "primitives", "graph"])
def test_the_interpreter_follows_every_step_of_a_passing_case(sandbox, setup, family):
    cases = shortest(family)
    case = next(each for each in cases if sandbox.judge(each, setup).verdict == "pass")
    steps = sandbox.call(Request(setup, Service.audit, case))
    assert len(steps) > 5
    assert misjudged(steps) == []


@pytest.mark.parametrize(
    ("known", "step", "call"),
    [
        ("d103d7", "FlattenBuffer", "tirx.transform.FlattenBuffer()"),
        ("060add", "LegalizeOps (nn.layer_norm)", "relax.transform.LegalizeOps()"),
    ],
)
def test_a_silent_bug_is_blamed_and_its_ir_is_cut(sandbox, setup, known, step, call):
    case = Corpus(SHIPPED).get(known).case
    diagnosis = sandbox.diagnose(case, sandbox.judge(case, setup), setup)
    assert (str(diagnosis.step), diagnosis.excerpt.call) == (step, call)
    assert len(diagnosis.excerpt.before.splitlines()) < 10


def test_an_option_that_it_lacks_is_no_finding(sandbox, setup):
    case = chain(tensor((3,)), "negative", config={"tirx.s_tir.ldg32": True})
    assert str(sandbox.judge(case, setup)) == "inconclusive: this TVM has no `tirx.s_tir.ldg32`"
