"""Gives one case its verdict, and says which bug it has."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from fuzz.campaign import findings
from fuzz.sandbox.client import Sandbox
from generators.case import Case
from oracles.outcome import Outcome, Setup
from triage.blame.cures import Retry, helped_by, mended_by
from triage.blame.refusal import as_failure
from triage.blame.ways_around import way_around
from triage.matching import Known
from triage.pipeline import identify
from triage.reduce.unsteady import repeats


class Checked(NamedTuple):
    outcome: Outcome
    on_baseline: Outcome | None = None
    found: Sequence[findings.Found] = ()
    # Where a file has several: the program's name, or the nodes of the model that have the bug.
    program: str = ""
    nodes: Sequence[str] = ()
    # Those of our fixes that together turn its finding into a pass.
    mended_by: Sequence[str] = ()
    # Where they came from, if a file's programs differ in that.
    inputs: str = ""
    # A test's own error, which takes the place of a verdict.
    mistake: str = ""
    # For a remedy, where no fixes give a pass: those that get it further, or how to avoid the bug.
    helped_by: Sequence[str] = ()
    way_around: str = ""


class Checker(NamedTuple):
    setup: Setup
    # As it is by now: an earlier file may have added the same bug.
    known: Callable[[], Known]
    save: bool
    # Makes what hears of a reduction's progress.
    progress: Callable[[], Callable[[Case, Outcome], None]]
    # The sizes that the user has chosen for named dimensions.
    dims: Mapping[str, tuple[int, ...]] = {}
    wants_remedy: bool = False

    def check(self, sandbox: Sandbox, case: Case | Outcome) -> Checked:
        if isinstance(case, Outcome):
            return Checked(case)
        return self.explain(sandbox, case, sandbox.judge(case, self.setup))

    def explain(
        self,
        sandbox: Sandbox,
        case: Case,
        outcome: Outcome,
        retry: Retry | None = None,
    ) -> Checked:
        """`retry` tries it on another setup, if that takes more than the case."""
        setup, known = self.setup, self.known()
        before = sandbox.judge(case, setup.baseline) if setup.baseline else None
        if before and before.verdict == "pass":
            outcome = as_failure(outcome)
        if outcome.symptom is None:
            return Checked(outcome, before)
        sandbox.on_smaller = self.progress()
        # A script is run only once, unless it is to be stored.
        is_script = case.program.calling == "script"
        found = []
        if self.save:
            # Other bugs that reduction meets on the way are no part of the user's file.
            found = findings.triage(sandbox, case, outcome, setup, known, others=0)
        if not found and (is_script or repeats(case, outcome, setup, sandbox.judge)):
            found = [findings.Found(identify(case, outcome, setup, sandbox, known), {})]
        if not found:
            message = f"it failed once and never again ({outcome})"
            return Checked(Outcome(verdict="inconclusive", message=message), before)
        finding = found[0].finding
        cure, again = finding.mended_by, retry or functools.partial(sandbox.judge, case)
        # Triage speaks of the case that it has reduced, and of the baseline if that fails too.
        if retry or setup.baseline or (cure and not finding.is_whole):
            cure = mended_by(outcome, setup, again)
        checked = Checked(outcome, before, found, mended_by=cure)
        if cure or not self.wants_remedy:
            return checked
        if partly := helped_by(outcome, setup, again):
            return checked._replace(helped_by=partly)
        way = way_around(case, outcome, finding.step, setup, sandbox.judge)
        return checked._replace(way_around=way)
