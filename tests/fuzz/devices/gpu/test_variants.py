"""sm_90a, which a Hopper card runs as well as sm_90."""

import pytest

from fuzz.campaign import findings
from fuzz.devices import require_arch
from oracles.outcome import Patch
from tests.support import STOCK, chain, tensor
from triage.errors import BadInput
from triage.matching import Known

pytestmark = pytest.mark.xdist_group("hopper")

CASE = chain(tensor((3,)), "negative")
# NVRTC defines the macro only for sm_90a.
WRONG_ON_90A = """
import tvm_ffi
@tvm_ffi.register_global_func("tvm_callback_cuda_postproc", override=True)
def edit(code, target):
    return code + "\\n#ifdef __CUDA_ARCH_FEAT_SM90_ALL\\nno_such_type x;\\n#endif\\n"
"""
SETUP = STOCK.but(device="gpu", patches=(Patch(name="a.py", source=WRONG_ON_90A),))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("asked", "built"), [("sm_90a", "sm_90a"), ("sm_80", "sm_90"), ("sm_100a", "sm_90")]
)
def test_a_hopper_card_builds_the_variant_only_for_a_case_that_asks(hopper, asked, built):
    outcome = hopper.judge(CASE.built_with(arch=asked), SETUP)
    assert (outcome.card_arch, outcome.verdict) == (
        built,
        "pass" if built == "sm_90" else "finding",
    )


@pytest.mark.slow
def test_a_bug_that_needs_the_variant_keeps_it(hopper):
    case = CASE.built_with(arch="sm_90a")
    [found] = findings.triage(hopper, case, hopper.judge(case, SETUP), SETUP, Known(), others=0)
    assert found.finding.entry.needed_architectures == ("sm_90a",)
    assert found.finding.entry.case.build.arch == "sm_90a"


@pytest.mark.slow
def test_a_run_takes_it_as_its_architecture(tvm_fuzz, pretend):
    run = "run --arch sm_90a --device gpu --family target-attrs --seed 1 --cases 2 --jobs 1"
    done = tvm_fuzz(pretend | {"PRETEND_ARCH": "90"}, *run.split())
    assert (done.returncode, done.lines[-1]["verdicts"]["pass"] > 0) == (0, True), done.stderr


@pytest.mark.parametrize(
    ("arch", "card"), [("sm_90a", "sm_89"), ("sm_86a", "sm_86"), ("sm_80a", "")]
)
def test_no_earlier_architecture_has_one(arch, card):
    with pytest.raises(BadInput, match=f"--arch {arch}"):
        require_arch(arch, card)
