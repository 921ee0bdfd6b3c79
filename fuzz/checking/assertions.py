"""A script's own assertion as a judge. It is one if it fails once the results are made wrong."""

import itertools
from collections.abc import Callable, Sequence

from fuzz.sandbox.messages import Call, ScriptResult
from oracles.outcome import Outcome

JUDGE = "its own assertion"
# Each costs a run of the script. Calls from the same lines meet the same assertions.
_TRIES_AT_ONE_PLACE = 4


def is_own_check(ending: Outcome | None) -> bool:
    return bool(ending and ending.symptom and ending.symptom.kind == "wrong-result")


def with_assertions(
    calls: Sequence[Call], spoiled: Callable[[int, int], ScriptResult]
) -> list[Call]:
    """Of a script that ends well. `spoiled` runs it again, with half of one result made wrong."""
    unjudged = [c for c in calls if isinstance(c.got, Outcome) and c.got.verdict == "inconclusive"]
    by_place: dict[tuple[int, ...], list[int]] = {}
    for result, call in {each.result: each for each in reversed(unjudged)}.items():
        by_place.setdefault(call.place, []).append(result)
    is_noticed = all(each.written for each in unjudged) and all(
        is_own_check(spoiled(result, half).ending)
        for results in by_place.values()
        for result, half in zip(_spread(results), itertools.cycle((0, 1)), strict=False)
    )
    held = {*map(id, unjudged)} if is_noticed else set()
    return [
        each._replace(got=Outcome(verdict="pass", judged_by=(JUDGE,), compared=each.written))
        if id(each) in held
        else each
        for each in calls
    ]


def _spread(results: Sequence[int]) -> list[int]:
    """With the first and the last, and at least two tries: one for each half."""
    tries = max(2, min(len(results), _TRIES_AT_ONE_PLACE))
    return [results[n * (len(results) - 1) // (tries - 1)] for n in range(tries)]
