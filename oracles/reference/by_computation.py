"""Judges a program by its own formula, or by the library that it is written for."""

import itertools
from collections.abc import Sequence

import numpy as np

from generators import dtypes
from generators.arithmetic import Undefined
from generators.case import Case, Feed
from generators.programs.computed import Computed
from oracles.compare import Expected
from oracles.reference import bounded
from oracles.reference.oracle import Aids, Judgement, conclude

# In elements. A larger weight takes seconds to move.
_MOST_MOVED = 2**17


def _movable(case: Case[Computed], feed: Feed) -> Feed:
    """What to move, to see how far rounding could. Some models take only integers."""
    weights = itertools.takewhile(lambda t: t.size <= _MOST_MOVED, case.program.own_weights)
    has_floats = any(dtypes.is_float(t.dtype) and not t.constant for t in case.inputs)
    fixed = {t.name for t in case.inputs if has_floats and t.constant and t.size > _MOST_MOVED}
    return {name: feed[name] for name in feed if name not in fixed} | {
        tensor.name: tensor.array() for tensor in weights
    }


def _said(case: Case[Computed], feed: Feed) -> bounded.Said:
    """Raises `Undefined`."""

    def run(moved: Feed) -> Sequence[np.ndarray]:
        with np.errstate(all="ignore"):
            return case.program.meaning([*(feed | moved).values()])

    centre = [Expected.of(np.asarray(each), np.ma.getmaskarray(each)) for each in run(feed)]
    if resolution := case.program.resolution:
        centre = [each.widened(resolution) for each in centre]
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
