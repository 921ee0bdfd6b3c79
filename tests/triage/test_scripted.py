"""Triage against a scripted TVM, whose bugs are known: each is a set of operators."""

import itertools
import random
from typing import NamedTuple

import pytest

from oracles.outcome import Baseline, Outcome, Patch, Setup, Symptom
from tests.support import PASSES, STOCK, chain, tensor
from triage.blame.cures import fixes_before, mended_by
from triage.blame.steps import Diagnosis, Step
from triage.matching import Known
from triage.pipeline import identify, investigate

WRONG = Symptom(kind="wrong-result", stage="compare", message="wrong values", silent=True)
CRASH = Symptom(kind="crash", stage="compile", message="divide by zero")
FIXED = Setup()
PATCHED = Setup(patches=(Patch(name="mine.py", source=""),))
OPERATORS = ("exp", "abs", "floor", "ceil", "sin", "cos", "tanh", "sigmoid")


class Bug(NamedTuple):
    operators: str
    symptom: Symptom = WRONG
    step: str = "Pass"
    fix: str = ""
    witness: str = ""
    is_planted: bool = False
    # What its fix leaves, if that is no pass.
    leaves: Outcome | None = None


class Scripted:
    """The first of its bugs that a case has is the one that shows."""

    def __init__(self, *bugs):
        self.bugs, self.judged, self.on_smaller = bugs, 0, lambda case, outcome: None

    def _present(self, case, setup):
        operators = {*case.program.operators()}
        here = (bug for bug in self.bugs if setup.patches or not bug.is_planted)
        return [bug for bug in here if {*bug.operators.split()} <= operators]

    def _is_on(self, bug, setup):
        return bug.fix and setup.fixes and (setup.only_fixes is None or bug.fix in setup.only_fixes)

    def judge(self, case, setup):
        self.judged += 1
        present = self._present(case, setup)
        acted = sorted({bug.fix for bug in present if self._is_on(bug, setup)})
        for bug in present:
            if not self._is_on(bug, setup):
                return Outcome(verdict="finding", symptom=bug.symptom, fixes=acted, tvm="1")
            if bug.leaves:
                return bug.leaves.but(fixes=acted)
        return PASSES.but(fixes=acted)

    def diagnose(self, case, failure, setup, depth="excerpt"):
        present = self._present(case, setup)
        step = next(bug.step for bug in present if not self._is_on(bug, setup))
        # A witness sees its condition wherever that is in the IR of the step.
        seen = [bug.witness for bug in present if bug.witness and bug.step == step]
        return Diagnosis(step=Step(name=step), witnesses=seen)

    def found(self, operators, setup, known=()):
        case = chain(tensor((2,)), *operators.split())
        return investigate(case, self.judge(case, setup), setup, self, Known(known))

    def entry(self, operators, setup=STOCK):
        return self.found(operators, setup)[0].entry

    def filed_under(self, operators, setup, *entries):
        return self.found(operators, setup, entries)[0].known_as


@pytest.mark.parametrize("seed", range(25))
def test_a_failure_is_known_exactly_when_its_own_bugs_are(seed):
    """Any of the bugs may be in one case, and all look alike."""
    chance = random.Random(seed)
    guilty = chance.sample(OPERATORS, 4)
    tvm = Scripted(*(Bug(op, fix=f"for_{op}" * (n < 3)) for n, op in enumerate(guilty)))
    entries = {op: tvm.entry(op) for op in guilty[:3]}
    drawn = {chance.choice(guilty), *chance.sample(OPERATORS, 3)}
    found = tvm.found(" ".join(chance.sample(sorted(drawn), len(drawn))), STOCK, entries.values())
    if guilty[3] in drawn:
        assert found[0].entry.case.program.operators() == (guilty[3],)
    else:
        assert {each.known_as for each in found} == {entries[op].id for op in drawn & {*guilty}}


def test_a_bug_that_a_fix_mends_is_told_in_a_few_runs_and_with_no_reduction():
    tvm = Scripted(Bug("exp", fix="a"))
    entry, case = tvm.entry("exp"), chain(tensor((2,)), *OPERATORS)
    failure, tvm.judged = tvm.judge(case, STOCK), 0
    finding = identify(case, failure, STOCK, tvm, Known([entry]))
    assert (finding.known_as, finding.nodes, tvm.judged) == (entry.id, len(OPERATORS), 2)


def test_of_two_fixes_that_are_needed_together_the_one_for_this_symptom_is_first():
    tvm = Scripted(Bug("exp", CRASH, fix="z"), Bug("abs", fix="a"))
    assert tvm.found("abs exp", STOCK, [tvm.entry("exp")])[0].mended_by == ("z", "a")


@pytest.mark.parametrize(
    "left", [Outcome(verdict="inconclusive"), Outcome(verdict="finding", symptom=CRASH)]
)
def test_only_a_pass_is_a_cure(left):
    entry = Scripted(Bug("exp", fix="a")).entry("exp")
    assert not Scripted(Bug("exp", fix="a", leaves=left)).filed_under("exp", STOCK, entry)


def test_a_fix_that_acts_and_is_not_needed_is_not_named():
    for needed in itertools.chain(*(itertools.combinations("abcd", n) for n in range(4))):

        def retry(setup, needed=needed):
            on = "abcd" if setup.only_fixes is None else setup.only_fixes
            is_enough = {*needed} <= {*on}
            return (PASSES if is_enough else Outcome(verdict="inconclusive")).but(fixes=tuple(on))

        assert mended_by(Outcome(verdict="finding", symptom=WRONG), STOCK, retry) == needed


def test_a_reproducer_needs_the_fixes_of_the_bugs_that_come_before_its_own():
    tvm = Scripted(Bug("exp", CRASH, fix="a"), Bug("abs"), Bug("sin", fix="b"))
    case = chain(tensor((2,)), "exp", "abs", "sin")
    assert fixes_before(tvm.judge(case, FIXED), FIXED, lambda s: tvm.judge(case, s)) == ["a"]


@pytest.mark.parametrize("setup", [STOCK, FIXED])
def test_a_failure_that_survives_an_entrys_fix_is_not_that_entry(setup):
    entry = Scripted(Bug("exp", fix="a")).entry("exp")
    [finding] = Scripted(Bug("exp", fix="a"), Bug("exp")).found("exp", setup, [entry])
    assert finding.entry.resembles == entry.id


def test_a_witness_takes_its_bug_on_any_operators():
    tvm = Scripted(Bug("exp", witness="w"), Bug("abs", CRASH, witness="w"))
    entry = tvm.entry("exp", FIXED)
    assert tvm.filed_under("sin abs", FIXED, entry) == entry.id


def test_an_entry_that_has_a_witness_takes_nothing_by_its_looks():
    entry = Scripted(Bug("exp", witness="w")).entry("exp", FIXED)
    assert not Scripted(Bug("exp")).filed_under("exp", FIXED, entry)


def test_an_entry_that_a_fix_names_takes_nothing_by_its_looks():
    tvm, case = Scripted(Bug("exp")), chain(tensor((2,)), "exp")
    entry = tvm.entry("exp", FIXED)
    known = Known([entry], {"a": entry.id[-6:]})
    assert not identify(case, tvm.judge(case, FIXED), FIXED, tvm, known).known_as


@pytest.mark.parametrize("symptom", [WRONG, CRASH])
@pytest.mark.parametrize(
    ("operator", "step", "is_known"),
    [("exp", "Pass", True), ("abs", "Pass", False), ("exp", "Other", False)],
)
def test_a_plain_entry_needs_the_same_step_and_operator(symptom, operator, step, is_known):
    old = Bug("exp", symptom)
    entry = Scripted(old).entry("exp", FIXED)
    tvm = Scripted(Bug(operator, symptom, step), old)
    assert bool(tvm.filed_under(f"sin {operator}", FIXED, entry)) == is_known


def test_a_plain_entry_needs_the_same_symptom():
    entry = Scripted(Bug("exp")).entry("exp", FIXED)
    assert not Scripted(Bug("exp", CRASH)).filed_under("exp", FIXED, entry)


def test_reduction_does_not_slide_to_a_known_bug_in_another_step():
    old = Bug("exp", witness="w")
    entry = Scripted(old).entry("exp", FIXED)
    finding = Scripted(Bug("abs sin", step="Earlier"), old).found("exp abs sin", FIXED, [entry])[0]
    assert (finding.entry.cause.step, finding.nodes) == ("Earlier", 2)


def test_what_the_baseline_passes_is_the_changes_whatever_a_witness_sees():
    entry = Scripted(Bug("exp", witness="w")).entry("exp", FIXED)
    tvm, setup = Scripted(Bug("exp", witness="w", is_planted=True)), PATCHED.but(against=Baseline())
    assert tvm.found("exp", setup, [entry])[0].entry.change == "mine.py"


def test_one_change_in_one_step_is_one_entry_on_any_operators():
    tvm = Scripted(Bug("exp", is_planted=True), Bug("abs", is_planted=True))
    setup = PATCHED.but(against=Baseline())
    entry = tvm.entry("exp", setup)
    assert tvm.filed_under("abs", setup, entry) == entry.id


def test_a_bug_that_was_marked_fixed_is_that_entry_when_a_change_brings_it_back():
    entry = Scripted(Bug("exp", fix="a")).entry("exp").but(status="fixed")
    tvm, setup = Scripted(Bug("exp", is_planted=True)), PATCHED.but(against=Baseline())
    assert tvm.filed_under("exp", setup, entry) == entry.id


def test_an_entry_of_format_1_is_matched_by_a_diagnosis_of_its_own_case():
    tvm = Scripted(Bug("exp"), Bug("abs"))
    old = tvm.entry("exp", FIXED).but(cause=None)
    assert [tvm.filed_under(op, FIXED, old) for op in ("exp", "abs")] == [old.id, ""]


def test_another_bug_that_reduction_meets_is_kept():
    tvm = Scripted(Bug("abs sin", CRASH), Bug("abs"))
    assert [each.kind for each in tvm.found("abs sin", FIXED)] == ["crash", "wrong-result"]
