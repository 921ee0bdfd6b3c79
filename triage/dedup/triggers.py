"""Tests that a failure needs a known bug's trigger, which spares it a reduction."""

import itertools
from collections.abc import Callable, Collection

import numpy as np

from generators.case import Case

# A shrinker can have thousands to propose for a large tensor.
_PROPOSALS_READ = 40


def needs_all(
    case: Case,
    wanted: Collection[str],
    trigger_of: Callable[[Case], Collection[str]],
    passes: Callable[[Case], bool],
    *,
    must_try_all: bool,
) -> bool:
    """Whether the case passes once any of these is taken out, with as little else as can be.

    Unless it `must_try_all`, one that no single edit takes out counts as needed.
    """
    if not wanted:
        return True
    shrinkers = case.program.shrinkers(case, tuple)
    proposers = (*shrinkers.structure, *shrinkers.details)
    with np.errstate(all="ignore"):
        edits = [
            e for propose in proposers for e in itertools.islice(propose(case), _PROPOSALS_READ)
        ]
        triggers = [({*trigger_of(each)}, each) for each in edits]
        triggers.sort(key=lambda pair: (len(pair[0]), *_size(pair[1])), reverse=True)
        # An imported program does not name the operators that it becomes.
        had = {*trigger_of(case)}
        gentlest = [
            next((e for kept, e in triggers if part in had - kept and shrinkers.is_valid(e)), None)
            for part in wanted
        ]
    distinct = {id(each): each for each in gentlest if each}
    return (all(gentlest) or not must_try_all) and all(map(passes, distinct.values()))


def _size(case: Case) -> tuple[int, int]:
    return len(case.program.operators()), sum(tensor.size for tensor in case.inputs)
