"""Hopper's recipes run on the simulator, and Blackwell's is only compiled."""

import pytest

from fuzz.sandbox.messages import Request, Service
from oracles.outcome import Setup
from tests.support import QUICK, from_recipe


def case_of(recipe, **options):
    return from_recipe(recipe, **options).for_at_least("sm_80")


@pytest.mark.parametrize(
    ("recipe", "options"),
    [
        (
            "tma pipeline",
            {"stages": 2, "turns": 5, "layout": "128B", "margin": 1, "store": "added"},
        ),
        ("tma pipeline", {"layout": "32B", "store": "elements"}),
        ("wgmma", {"layout": "64B", "by": "tma", "adds": True, "depth": 64}),
        ("cluster copy", {"size": 4}),
        ("cluster copy", {"way": "multicast", "clusters": 2}),
    ],
)
def test_it_gives_what_its_formula_does(sandbox, recipe, options):
    case = case_of(recipe, **options)
    assert (case.build.arch, str(sandbox.judge(case, QUICK))) == ("sm_90a", "pass")


def test_what_cannot_be_run_is_no_pass(sandbox):
    outcome = sandbox.judge(case_of("tcgen05"), QUICK)
    assert str(outcome) == "inconclusive: it compiles, but it needs the tensor memory of sm_100"


def test_another_generation_does_not_take_it(sandbox):
    outcome = sandbox.judge(case_of("wgmma").built_with(arch="sm_100a"), QUICK)
    assert str(outcome) == "unsupported: it needs sm_90a"


@pytest.mark.parametrize("release", ["0.25.0.post1", "0.26.0"])
def test_a_release_that_spells_it_otherwise_has_no_finding(sandbox, release):
    setup = Setup(tvm=release, fixes=False, quick=True)
    assert sandbox.judge(case_of("tma pipeline"), setup).verdict in ("pass", "inconclusive")


@pytest.mark.parametrize(
    ("recipe", "is_recorded"), [("tma pipeline", False), ("cluster copy", False), ("wgmma", True)]
)
def test_only_launches_that_a_plain_script_can_repeat_are_recorded(sandbox, recipe, is_recorded):
    case = case_of(recipe)
    assert sandbox.judge(case, QUICK).verdict == "pass"
    assert bool(sandbox.call(Request(QUICK, Service.record, case, QUICK))) == is_recorded
