"""Finds which of our fixes turn a finding into a pass."""

import bisect
from collections.abc import Callable, Sequence

from fuzz.sandbox.client import Sandbox
from oracles.outcome import Setup
from triage.errors import BrokenEnvironment


def mended_by(
    sandbox: Sandbox, setup: Setup, passes: Callable[[Setup], bool], likely: str = ""
) -> list[str]:
    if setup.fixes:
        return []
    fixed = setup.but(fixes=True)
    try:
        fixes = sandbox.environment(fixed).fixes
    except BrokenEnvironment:  # They do not fit this TVM.
        return []

    def passes_with(chosen: Sequence[str]) -> bool:
        return passes(fixed.but(without_fixes=tuple(each for each in fixes if each not in chosen)))

    if likely in fixes and passes_with([likely]):
        return [likely]
    return least_cure(fixes, passes_with)


def least_cure(fixes: Sequence[str], passes_with: Callable[[Sequence[str]], bool]) -> list[str]:
    """Enough to pass, with none to spare. Empty if even all of them are not."""
    if not (fixes and passes_with(fixes)):
        return []
    needed, left = list[str](), list(fixes)

    def is_enough(count: int) -> bool:
        return passes_with([*needed, *left[:count]])

    # The shortest run of those that are left, and cures it, ends in one that is needed.
    while left and not (needed and is_enough(0)):
        count = bisect.bisect_left(range(len(left)), True, lo=1, key=is_enough)
        needed, left = [left[count - 1], *needed], left[: count - 1]
    return needed
