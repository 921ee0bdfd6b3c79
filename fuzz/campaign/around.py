"""What a change does to an entry and to its neighbours. The entry's own fixes are off."""

import functools
from collections.abc import Callable

from fuzz.sandbox.client import Sandbox
from oracles.outcome import Outcome, Setup
from triage.corpus.entry import Entry
from triage.corpus.runs import Effect, EntryRow, EntryState

# For a bug that comes and goes.
_FLAKY_TRIES = 10
Retry = Callable[[Setup], Outcome]


def replay(sandbox: Sandbox, entry: Entry, setup: Setup) -> EntryRow:
    """A pass on a card proves little, so the simulator must agree."""

    @functools.cache
    def retry(asked: Setup) -> Outcome:
        tries = [*dict.fromkeys((asked, asked.simulated))] * (
            _FLAKY_TRIES if entry.flaky_rate else 1
        )
        for each in tries:
            if (outcome := sandbox.judge(entry.case, each)).verdict != "pass":
                break
        return outcome

    outcome = retry(setup)
    state = _state(entry, setup, retry)
    return EntryRow(id=entry.id, state=state, verdict=outcome.verdict, outcome=str(outcome))


def _state(entry: Entry, setup: Setup, retry: Retry) -> EntryState:
    # Its case may need our other fixes, to get as far as its bug or to get past another.
    fixed = setup.but(fixes=True)
    if retry(setup).verdict == "pass":
        has_failed = (retry(_unchanged(each)).verdict != "pass" for each in (setup, fixed))
        return "mended" if any(has_failed) else "passes"
    if setup.without_fixes and retry(_unchanged(fixed)).verdict != "pass":
        if retry(fixed).verdict == "pass":
            return "mended"
        if entry.merged_into and retry(fixed).shows(retry(_with_its_fix(setup)).symptom):
            return "other-bug"
    return "fails"


def effect(setup: Setup, retry: Retry) -> Effect:
    """On a neighbour, as far as the entry's fix can tell. Triage knows an entry that has none."""

    def passes(each: Setup) -> bool:
        return retry(each).verdict == "pass"

    if retry(setup).verdict in ("pass", "harness-error"):
        return ""
    if setup.baseline and passes(setup.baseline):
        return "broken"
    fixed = setup.but(fixes=True)
    had_the_bug = (
        setup.without_fixes and passes(_with_its_fix(setup)) and not passes(_unchanged(fixed))
    )
    return "unmended" if had_the_bug and not passes(fixed) else ""


def _unchanged(setup: Setup) -> Setup:
    return setup.baseline or setup.but(patches=())


def _with_its_fix(setup: Setup) -> Setup:
    """Never together with the change: two repairs of one bug may undo each other."""
    return _unchanged(setup).but(fixes=True, without_fixes=())
