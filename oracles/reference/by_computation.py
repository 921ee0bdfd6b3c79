"""Judges a program by its own formula, or by the library that it is written for."""

from collections.abc import Sequence

import numpy as np

from generators.arithmetic import Undefined
from generators.case import Case, Feed
from generators.programs.computed import Computed
from oracles.compare import Expected
from oracles.reference.fixed_tolerance import least_tolerance, within_tolerance
from oracles.reference.oracle import Aids, Judgement, conclude


def bounds(case: Case[Computed], feed: Feed, forgive_nan: bool) -> Sequence[Expected]:
    """Raises `Undefined`."""
    with np.errstate(all="ignore"):
        outputs = case.program.meaning([feed[tensor.name] for tensor in case.inputs])
    least = least_tolerance(case)
    return [
        within_tolerance(np.asarray(each), least).without(np.ma.getmaskarray(each))
        for each in outputs
    ]


def accepts(case: Case[Computed], aids: Aids) -> bool:
    try:
        bounds(case, case.feeds()[0], True)
    except Undefined:
        return False
    return True


def judge(case: Case[Computed], feed: Feed, outputs: Sequence[np.ndarray], aids: Aids) -> Judgement:
    try:
        expected = bounds(case, feed, True)
    except Undefined as error:
        return Judgement(doubt=f"the case is undefined: {error}")
    return conclude([case.program.judged_by], expected, outputs, lambda: expected)
