"""Which of our fixes a case needs. Each records that it acted, so only those few are tried."""

from collections.abc import Callable, Sequence

from oracles.outcome import Outcome, Setup

# Tries one program.
Retry = Callable[[Setup], Outcome]


def mended_by(failure: Outcome, setup: Setup, retry: Retry) -> tuple[str, ...]:
    """Those that together make it pass, with none to spare. The one for this symptom is first."""
    if setup.fixes and not setup.without_fixes:
        return ()
    fixed = setup.but(fixes=True, without_fixes=(), against=None, impatient=True)
    if (outcome := retry(fixed)).verdict != "pass":
        return ()
    needed = _least(outcome.fixes, fixed, retry, lambda each: each.verdict == "pass")
    return tuple(sorted(needed, key=lambda name: not needed[name].shows(failure.symptom)))


def fixes_before(failure: Outcome, setup: Setup, retry: Retry) -> list[str]:
    """Those without which the case does not get as far as this failure."""
    return [*_least(failure.fixes, setup, retry, lambda each: each.shows(failure.symptom))]


def _least(
    acted: Sequence[str], setup: Setup, retry: Retry, is_wanted: Callable[[Outcome], bool]
) -> dict[str, Outcome]:
    """Each with the outcome without it."""
    needed: dict[str, Outcome] = {}
    for n, name in enumerate(acted):
        without = retry(setup.but(only_fixes=(*needed, *acted[n + 1 :])))
        if not is_wanted(without):
            needed[name] = without
    return needed
