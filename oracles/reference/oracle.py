"""What an oracle is, and how its bounds become a judgement of one run's outputs."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from generators.case import Case, Feed
from generators.dtypes import ArrayModule
from oracles.compare import Expected, Mismatch, compare
from oracles.interpreter import Output, Unmodelled
from oracles.reference.tolerance import Effort

DROPS_NAN = "an ordering operator drops NaN"


class Judgement(NamedTuple):
    """A pass, unless there is a mismatch or a doubt."""

    by: tuple[str, ...] = ()
    # How many elements were held to a bound that would catch an error of a tenth.
    compared: int = 0
    mismatch: Mismatch | None = None
    # The mismatch is only in elements that depend on how a NaN is ordered.
    drops_nan: bool = False
    doubt: str = ""
    # What a mismatch was held to.
    expected: Sequence[Expected] = ()


class Aids(NamedTuple):
    """What only a sandbox can give an oracle."""

    # The outputs of the case built for llvm, or why there are none.
    run_on_llvm: Callable[[Feed], list[np.ndarray] | str] = lambda feed: "there is no TVM here"
    cupy: ArrayModule | None = None
    # What the interpreter makes of the module before its schedule and passes, or why it cannot say.
    interpret: Callable[[Feed], Sequence[Output] | Exception] = lambda feed: Unmodelled("it")
    # That module's outputs, with how far rounding can move them: `widths.module_bounds`.
    module_bounds: Callable[[Feed, Effort, float], Sequence[Expected] | None] = lambda *given: None
    # Outputs that are just the reference's meet a bound of 0, so no wider one is worked out. Bounds
    # that are asked for come from a few samples, and so prove only that outputs are right.
    is_hurried: bool = False


class Oracle(NamedTuple):
    judge: Callable[[Case[Any], Feed, Sequence[np.ndarray], Aids], Judgement]
    # For blame and reproducers, forgiving the order of NaN or not. None if it cannot say.
    bounds: Callable[[Case[Any], Feed, bool, Aids], Sequence[Expected] | None] = lambda *given: None
    # Whether the inputs suit the program, so that a failure at run time is TVM's.
    accepts: Callable[[Case[Any], Aids], bool] = lambda case, aids: True


def conclude(
    by: Sequence[str],
    expected: Sequence[Expected],
    outputs: Sequence[np.ndarray],
    forgiving_nan: Callable[[], Sequence[Expected]],
    feed: Feed | None = None,
) -> Judgement:
    """Differences that the order of a NaN does not explain come first, so that it hides none."""
    if mismatch := compare(expected, outputs):
        other = compare(forgiving := forgiving_nan(), outputs)
        compared = sum(int((~each.left_out).sum()) for each in expected)
        compared = min(compared, sum(int(np.ma.count(each)) for each in outputs) or compared)
        held_to = forgiving if other else expected
        return Judgement(tuple(by), compared, other or mismatch, not other, expected=held_to)
    counts = [int(each.compared(a).sum()) for each, a in zip(expected, outputs, strict=True)]
    # A kernel's inputs are among its outputs, and prove nothing of what it computes.
    inputs = (feed or {}).values()
    computed = [n for n, each in enumerate(expected) if not any(map(each.is_just, inputs))]
    telling = computed or range(len(outputs))
    known = sum(int((~np.ma.getmaskarray(outputs[n])).sum()) for n in telling)
    is_mostly_compared = 2 * sum(counts[n] for n in telling) >= known
    doubt = "most elements are undefined, or hang on rounding or on a disputed reference"
    return Judgement(tuple(by), sum(counts), doubt=doubt * (not is_mostly_compared))
