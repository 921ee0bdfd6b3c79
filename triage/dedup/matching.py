"""Finds the entry that a failure belongs to. A likeness counts only if the entry bears it out."""

import itertools
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from generators.case import Case
from oracles.outcome import Setup, Symptom
from triage.blame.cause import BY_OPERATOR, Cause, cause_of
from triage.blame.experiments import Tester
from triage.corpus.code import has_foreign_code
from triage.corpus.entry import Entry

_NEIGHBOURS_TRIED = 8
# By setup and entry, so that it is tried once in a night and not for every failure.
_HAS_SPREAD: dict[tuple[Setup, str], bool] = {}


class Known(NamedTuple):
    entries: Sequence[Entry] = ()
    # The ids from before the run began, which do not depend on which reduction ended first.
    at_start: Collection[str] = ()

    def unused(self, signature: str) -> str:
        """For a new bug that reads like a known one."""
        taken = {each for entry in self.entries for each in entry.signatures}
        variants = (f"{signature} (cause {n})" for n in range(2, len(taken) + 3))
        return next(each for each in (signature, *variants) if each not in taken)


class Matcher:
    def __init__(
        self, known: Known, setup: Setup, tester: Tester, operators: Collection[str], tvm: str
    ) -> None:
        """`operators` are those of the failing case, and `tvm` is the label of its TVM."""
        self._tvm = tvm
        self.known, self.setup, self.tester = known, setup, tester
        self._operators = {name.lower() for name in operators}
        self._borne_out: dict[tuple[str, bool], bool] = {}
        self._diagnosed: dict[str, Cause] = {}

    def match(self, cause: Cause) -> Entry | None:
        return next((entry for entry, _ in self.matches(cause)), None)

    def matches(self, cause: Cause) -> Iterator[tuple[Entry, Cause]]:
        """Each with the cause of its own that covers this one."""
        alike = (pair for pair in self._causes(cause) if pair[1].covers(cause))
        return (pair for pair in alike if self._bears_out(pair[0], cause))

    def resembling(self, cause: Cause) -> str:
        return next(
            (entry.id for entry, known in self._causes(cause) if known.resembles(cause)), ""
        )

    def cures_like(self, symptom: Symptom) -> list[str]:
        """The fixes that cure a known bug with this very symptom."""
        causes = (entry.cause for entry in self.known.entries if entry.cause and entry.cause.fix)
        return sorted({each.fix for each in causes if each.symptom == symptom.fault_class})

    def _causes(self, like: Cause) -> Iterator[tuple[Entry, Cause]]:
        # Those that say the most come first, and those that stand for themselves.
        def order(entry: Entry) -> tuple[bool, int]:
            return entry.status == "duplicate", -len(entry.cause.trigger if entry.cause else ())

        for entry in sorted(self.known.entries, key=order):
            if cause := entry.cause or self._diagnose(entry, like):
                # A bug that was mended is that entry's again, whichever change has brought it back.
                cause = cause.but(change=like.change) if entry.status == "fixed" else cause
                yield entry, cause
            if not like.silent and like.symptom in entry.signatures:
                trigger = cause.trigger if cause and not cause.silent else ()
                change = like.change if entry.status == "fixed" else ""
                yield entry, like.but(fix="", trigger=trigger, change=change)

    def _diagnose(self, entry: Entry, like: Cause) -> Cause | None:
        """An entry of format 1 has no cause, until a failure comes that it could explain."""
        is_silent = like.silent and entry.symptom.silent
        if entry.id not in self._diagnosed and is_silent and not has_foreign_code(entry):
            outcome = self.tester.judge(entry.case, self.setup)
            if outcome.symptom and outcome.shows(entry.symptom):
                diagnosis = self.tester.diagnose(entry.case, outcome, self.setup)
                fix = entry.blame.fix if entry.blame else ""
                change = like.change if entry.found_with.patches else ""
                cause = cause_of(outcome.symptom, entry.case, diagnosis, fix=fix, change=change)
                self._diagnosed[entry.id] = cause
        return self._diagnosed.get(entry.id)

    def _bears_out(self, entry: Entry, cause: Cause) -> bool:
        """Whether this setup has the entry's bug, in the same way as it has the newcomer."""
        key = entry.id, bool(cause.change)
        if key not in self._borne_out:
            self._borne_out[key] = self._has_bug(entry, is_changed=bool(cause.change))
        return self._borne_out[key]

    def _has_bug(self, entry: Entry, *, is_changed: bool) -> bool:
        setup, judge = self.setup, self.tester.judge
        if entry.flaky_rate or entry.kind == "hang" or entry.status == "fixed":
            return True
        if has_foreign_code(entry):
            return self._has_shown(entry) and (not is_changed or bool(entry.change))
        here = self._tvm, setup.fixes, (), setup.device
        for seen in (
            each for each in entry.outcomes if each.setup == here and not setup.is_changed
        ):
            if entry.symptom.is_like(seen.symptom):
                return True
            if seen.verdict == "pass" and setup.fixes and setup.is_simulated:
                return False
        # Its case may need another card, or a fix to get as far as its bug.
        setups = dict.fromkeys(
            (setup, setup.simulated, setup.but(fixes=entry.found_with.fixes or setup.fixes))
        )
        if not any(judge(entry.case, each).shows(entry.symptom) for each in setups):
            return False
        if is_changed:
            return setup.baseline is not None and judge(entry.case, setup.baseline).symptom is None
        return not (setup.is_changed and self._may_be_another(entry))

    def _has_shown(self, entry: Entry) -> bool:
        """By its record alone, on any device, and with the fixes that it needs to get that far."""
        setup = self.setup
        patches = tuple(map(str, setup.patches))
        here = {
            (self._tvm, on, patches) for on in (setup.fixes, setup.fixes or entry.found_with.fixes)
        }
        return any(
            seen.setup[:3] in here and entry.symptom.is_like(seen.symptom)
            for seen in entry.outcomes
        )

    def _may_be_another(self, entry: Entry) -> bool:
        """On a TVM that has been changed, with no baseline to say what the change did."""
        case, cause = entry.case, entry.cause
        if cause and not cause.silent and cause.step in BY_OPERATOR and not cause.quirk:
            # One check serves them all there, but each operator has its own code to get wrong.
            own = {name.lower() for name in case.program.operators()} - {"negative"}
            if own and not own & self._operators:
                return True
        # Where a case one edit from the entry's has begun to fail, more is broken there.
        key = self.setup, case.model_dump_json()
        if key not in _HAS_SPREAD:
            near = [entry.nearest_pass] if entry.nearest_pass else []
            near += [] if entry.symptom.silent else _with_other_operators(case)
            outcomes = (self.tester.judge(each, self.setup) for each in near)
            _HAS_SPREAD[key] = any(outcome.shows(entry.symptom) for outcome in outcomes)
        return _HAS_SPREAD[key]


def _with_other_operators(case: Case) -> list[Case]:
    """Reduction has tried these, and none of them failed in the same way."""
    shrinkers = case.program.shrinkers(case, tuple)
    edits = (each for propose in shrinkers.structure for each in propose(case))
    others = (each for each in edits if each.program.operators() != case.program.operators())
    with np.errstate(all="ignore"):
        return list(itertools.islice(filter(shrinkers.is_valid, others), _NEIGHBOURS_TRIED))
