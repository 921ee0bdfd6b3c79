"""Entries that were recorded on the simulator, replayed on a card of another architecture."""

import pytest

from benchmarks.bugs import in_cuda
from fuzz.cli.replay import replay_entry
from oracles.outcome import Setup
from tests.support import patched
from triage.corpus.entry import Seen
from triage.corpus.folders import SHIPPED
from triage.corpus.store import Corpus

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("hopper")]

GPU = Setup(device="gpu", fixes=False)
CRASH_ON = """
import tvm

compile = tvm.compile

def broken(mod, target, **options):
    if target.attrs["arch"] == {!r}:
        tvm.ir.assert_structural_equal(1, 2)
    return compile(mod, target, **options)

tvm.compile = broken
"""


@pytest.fixture(scope="module")
def shipped():
    return Corpus(SHIPPED).get


@pytest.mark.parametrize(
    ("name", "change"),
    [("ca8fab", "changed"), ("928ddb", "changed"), ("5289fb", "none"), ("d0aa9e", "none")],
    ids=["fails in another way", "passes", "faults in other words", "runs out of memory"],
)
def test_a_clean_install_raises_no_alarm(hopper, shipped, name, change):
    assert replay_entry(hopper, shipped(name), GPU).change == change


@pytest.mark.parametrize("arch", ["sm_75", "sm_90"], ids=["the card hides it", "only the card's"])
@pytest.mark.parametrize(
    ("name", "fixes", "change"),
    [("ca8fab", False, "other-finding"), ("928ddb", True, "regression")],
)
def test_a_new_crash_raises_an_alarm(hopper, shipped, name, fixes, change, arch):
    setup = patched(CRASH_ON.format(arch)).but(device="gpu", fixes=fixes)
    assert replay_entry(hopper, shipped(name), setup).change == change


def test_a_new_wrong_result_raises_an_alarm(hopper, shipped):
    setup = patched(in_cuda(r"\] = ", "'] = 1.0f + (float)'")).but(device="gpu", fixes=True)
    assert replay_entry(hopper, shipped("5289fb"), setup.but(patches=())).change == "none"
    assert replay_entry(hopper, shipped("5289fb"), setup).change == "regression"


def test_a_mended_bug_that_is_back_raises_an_alarm_though_the_card_passes(hopper, shipped):
    result = replay_entry(hopper, shipped("f82c4d").but(status="fixed", outcomes=()), GPU)
    assert (result.outcome.verdict, result.change) == ("pass", "regression")


def test_a_pass_that_was_recorded_on_a_card_is_not_expected_of_the_simulator(hopper, shipped):
    entry = shipped("f82c4d")
    updated = entry.but(outcomes=[Seen.of(hopper.judge(entry.case, GPU), GPU)])
    assert not replay_entry(hopper, updated, GPU).needs_attention
