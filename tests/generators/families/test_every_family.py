"""`python -m benchmarks.planted_bugs` goes further: each must find a bug in its own part of TVM."""

import pytest

from benchmarks.bugs import in_cuda
from generators.families import draw_case
from generators.family_rows import FAMILIES
from oracles.outcome import Patch
from tests.support import QUICK

IDLE_KERNELS = Patch(name="idle.py", source=in_cuda(r"(__global__ .*\) \{)", r"r'\1 return;'"))


@pytest.mark.parametrize("family", [name for name in FAMILIES if name != "indices"])
def test_a_case_that_passes_fails_once_its_kernels_do_nothing(sandbox, family):
    if family == "torch":
        pytest.importorskip("torch")
    for index in range(FAMILIES[family].probes):
        case = draw_case([family], 1, index)[1]
        outcome = sandbox.judge(case, QUICK)
        assert outcome.verdict != "harness-error", outcome.message
        if outcome.verdict == "pass" and outcome.launches and outcome.compared:
            assert sandbox.judge(case, QUICK.but(patches=(IDLE_KERNELS,))).symptom.silent
            return
    pytest.fail("no case passed")
