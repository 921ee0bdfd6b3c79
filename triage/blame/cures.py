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
    if not (outcome := retry(fixed)).is_sound:
        return ()
    needed = _least(outcome.fixes, fixed, retry, lambda each: each.is_sound)

    def distance(name: str) -> tuple[bool, bool]:
        # Where two are needed for one failure, the lack of each may give another in its stage.
        stages = {each.symptom and each.symptom.stage for each in (failure, needed[name])}
        return not needed[name].shows(failure.symptom), len(stages) > 1

    return tuple(sorted(needed, key=distance))


def helped_by(failure: Outcome, setup: Setup, retry: Retry) -> tuple[str, ...]:
    """Where no fixes make it pass: those that each take away one symptom in turn."""
    fixed, found = setup.but(fixes=True, against=None, impatient=True), tuple[str, ...]()
    last = retry(fixed)
    while failure.symptom and not last.shows(symptom := failure.symptom):
        others = (name for name in last.fixes if name not in found)
        tries = ((name, retry(fixed.but(only_fixes=(*found, name)))) for name in others)
        if not (step := next((each for each in tries if not each[1].shows(symptom)), None)):
            break
        found, failure = (*found, step[0]), step[1]
    return found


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
