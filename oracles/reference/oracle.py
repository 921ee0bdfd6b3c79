"""What an oracle is, and how its bounds become a judgement of one run's outputs."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from generators.case import Case, Feed
from generators.dtypes import ArrayModule
from oracles.compare import Expected, Mismatch, compare, mostly_left_out
from oracles.interpreter import Output, Unmodelled

DROPS_NAN = "an ordering operator drops NaN"


class Judgement(NamedTuple):
    """A pass, unless there is a mismatch or a doubt."""

    by: tuple[str, ...] = ()
    # How many elements were held to a bound.
    compared: int = 0
    mismatch: Mismatch | None = None
    # The mismatch is only in elements that depend on how a NaN is ordered.
    drops_nan: bool = False
    doubt: str = ""


class Aids(NamedTuple):
    """What only a sandbox can give an oracle."""

    # The outputs of the case built for llvm, or why there are none.
    run_on_llvm: Callable[[Feed], list[np.ndarray] | str]
    cupy: ArrayModule | None = None
    # What the interpreter makes of the module before its schedule and passes, or why it cannot say.
    interpret: Callable[[Feed], Sequence[Output] | Exception] = lambda feed: Unmodelled("it")


class Oracle(NamedTuple):
    judge: Callable[[Case[Any], Feed, Sequence[np.ndarray], Aids], Judgement]
    # For a reproducer to hold the outputs to, forgiving the order of NaN or not. Without them it
    # runs llvm.
    bounds: Callable[[Case[Any], Feed, bool], Sequence[Expected] | None] = lambda *given: None
    # Whether the inputs suit the program, so that a failure at run time is TVM's.
    accepts: Callable[[Case[Any], Aids], bool] = lambda case, aids: True


def conclude(
    by: Sequence[str],
    expected: Sequence[Expected],
    outputs: Sequence[np.ndarray],
    forgiving_nan: Callable[[], Sequence[Expected]],
) -> Judgement:
    """Differences that the order of a NaN does not explain come first, so that it hides none."""
    judgement = Judgement(tuple(by), sum(int((~each.left_out).sum()) for each in expected))
    mismatch = compare(expected, outputs)
    if mismatch is None:
        doubt = "most elements hang on rounding or on a disputed reference"
        return judgement._replace(doubt=doubt * mostly_left_out(expected))
    other = compare(forgiving_nan(), outputs)
    return judgement._replace(mismatch=other or mismatch, drops_nan=not other)
