"""Judges a program by its own formula, or by the library that it is written for."""

from collections.abc import Sequence

import numpy as np

from generators.arithmetic import Undefined
from generators.case import Case, Feed
from generators.programs.computed import Computed
from oracles.compare import Expected
from oracles.reference import bounded
from oracles.reference.oracle import Aids, Judgement, conclude

# In elements. A larger constant is a model's weight, which takes seconds to move.
_MOST_MOVED = 2**17


def _movable(case: Case[Computed], feed: Feed) -> Feed:
    fixed = {t.name for t in case.inputs if t.constant and t.size > _MOST_MOVED}
    return {name: array for name, array in feed.items() if name not in fixed}


def _said(case: Case[Computed], feed: Feed) -> bounded.Said:
    """Raises `Undefined`."""

    def run(moved: Feed) -> Sequence[np.ndarray]:
        with np.errstate(all="ignore"):
            return case.program.meaning([(feed | moved)[tensor.name] for tensor in case.inputs])

    centre = [Expected.of(np.asarray(each), np.ma.getmaskarray(each)) for each in run(feed)]
    roundoff = bounded.roundoff_of(case, *(each.dtype for each in centre))
    return bounded.Said([case.program.judged_by], centre, roundoff, run)


def bounds(case: Case[Computed], feed: Feed, forgive_nan: bool, aids: Aids) -> Sequence[Expected]:
    """Raises `Undefined`."""
    said, feed = _said(case, feed), _movable(case, feed)
    return said.centre if case.program.is_exact else bounded.bounds(said, feed, aids, forgive_nan)


def accepts(case: Case[Computed], aids: Aids) -> bool:
    try:
        _said(case, case.feeds()[0])
    except Undefined:
        return False
    return True


def judge(case: Case[Computed], feed: Feed, outputs: Sequence[np.ndarray], aids: Aids) -> Judgement:
    try:
        said = _said(case, feed)
    except Undefined as error:
        return Judgement(doubt=f"the case is undefined: {error}")
    if case.program.is_exact:
        return conclude(said.by, said.centre, outputs, lambda: said.centre, feed)
    return bounded.judge(said, _movable(case, feed), outputs, aids)
