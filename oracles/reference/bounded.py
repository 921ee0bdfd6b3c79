"""Holds outputs to a reference that gives only values. The program's own steps give the widths."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from generators import dtypes
from generators.case import Case, Feed
from oracles.compare import Expected, compare
from oracles.reference.conditioning import Rerun, conditioned
from oracles.reference.oracle import Aids, Judgement, conclude
from oracles.reference.tolerance import QUICK, THOROUGH, Effort

# How many roundings a reference may itself be off by.
_OWN_ROUNDINGS = 16
# In elements. Widths take seconds to work out for more, and outputs that are just right need none.
_LARGE = 2**17
_FLOAT32 = dtypes.unit_roundoff("float32")


class Said(NamedTuple):
    """What a reference gives for one feed."""

    by: Sequence[str]
    centre: Sequence[Expected]
    # Of the narrowest float that the program names.
    roundoff: float
    rerun: Rerun = lambda feed: None
    # Where it cannot be run again: what `unfollowed` gave while it could.
    widths: Sequence[np.ndarray] = ()
    # The outputs of any further references.
    others: Sequence[Sequence[np.ndarray]] = ()
    # Other outputs that its own rounding could have given.
    variants: Callable[[], Iterable[Sequence[np.ndarray]]] = tuple
    # Leaves out the elements that depend on how a NaN is ordered.
    forgiving_nan: Callable[[Sequence[Expected]], Sequence[Expected]] = list
    # The module rounds where the compiled program does.
    is_as_compiled: bool = True
    # It is not the interpreter.
    is_independent: bool = True
    # Operands that are compiled in, and that `rerun` takes beside the inputs.
    constants: Feed = {}  # noqa: RUF012


def roundoff_of(case: Case, *named: str) -> float:
    names = {*(tensor.dtype for tensor in case.inputs), *case.program.conversions(), *named}
    return max(map(dtypes.unit_roundoff, names & {*dtypes.FLOATS}), default=_FLOAT32)


def unfollowed_error(roundoff: float) -> float:
    """Steps that cannot be followed may cost half of the digits. Attributes are float32."""
    return max(math.sqrt(roundoff), _OWN_ROUNDINGS * _FLOAT32)


def unfollowed(said: Said, feed: Feed) -> list[Expected]:
    if said.widths:
        return [*map(Expected.widened, said.centre, said.widths)]
    error = unfollowed_error(said.roundoff)
    return conditioned(said.centre, said.rerun, feed | said.constants, error, said.variants())


def _around_first(said: Said, feed: Feed, aids: Aids, effort: Effort) -> list[Expected]:
    # The interpreter is no quicker to run again than to nudge, and has nothing to add.
    rerun = said.rerun if said.is_independent else lambda feed: None

    def near() -> list[Expected]:
        # A reference works a narrow type out in float32.
        error = max(2 * said.roundoff, _OWN_ROUNDINGS * min(said.roundoff, _FLOAT32))
        if said.widths and own is not None:
            scale = error / unfollowed_error(said.roundoff)
            return [e.widened(scale * w) for e, w in zip(said.centre, said.widths, strict=True)]
        return conditioned(said.centre, rerun, feed | said.constants, error, said.variants())

    own = aids.module_bounds(feed, effort, said.roundoff)
    if own is None or [e.nominal.shape for e in own] != [e.nominal.shape for e in said.centre]:
        return near() if effort == QUICK else unfollowed(said, feed)
    if not said.is_as_compiled:
        # Its inputs do not show a cancellation among its constants, which its own steps do.
        moved = near() if effort == QUICK else unfollowed(said, feed)
        return [each.widened(module.width) for each, module in zip(moved, own, strict=True)]
    # A formula that makes a NaN or an infinity where the reference has a number is not excused.
    lost = [
        ~np.isfinite(module.nominal) & np.isfinite(centre.nominal)
        for centre, module in zip(said.centre, own, strict=True)
    ]
    expected = [
        centre.widened(module.width).without(module.left_out & ~is_lost)
        for centre, module, is_lost in zip(said.centre, own, lost, strict=True)
    ]
    if effort == QUICK:
        return expected
    if any(map(np.any, lost)):
        expected = [*map(_as_wide_as, expected, unfollowed(said, feed), lost)]
    return [*map(_with_the_modules, expected, own, near())]


def _as_wide_as(expected: Expected, other: Expected, where: np.ndarray) -> Expected:
    return expected.widened(np.where(where, other.width, 0)).without(where & other.left_out)


def _with_the_modules(expected: Expected, module: Expected, near: Expected) -> Expected:
    """The reference rounds too, even where the module is exact because its constants are folded."""
    differs = expected.distance(module.nominal) > 0
    rough = _as_wide_as(expected, near, differs)
    if not dtypes.is_float(expected.dtype):
        return rough
    is_near = ~rough.wrong(module.nominal)
    return rough.including(np.where(is_near, module.low, expected.nominal)).including(
        np.where(is_near, module.high, expected.nominal)
    )


def _with_the_others(said: Said, expected: Sequence[Expected]) -> Sequence[Expected]:
    for other in said.others:
        expected = [*map(Expected.including, expected, other)]
    return expected


def _is_disputed(said: Said, expected: Sequence[Expected]) -> bool:
    if not any(compare(expected, other) for other in said.others):
        return False
    error = 4 * math.sqrt(max(said.roundoff, _FLOAT32))
    loose = [each.widened(each.width + each.rounding(error)) for each in expected]
    return any(compare(loose, other) for other in said.others)


def bounds(said: Said, feed: Feed, aids: Aids, forgive_nan: bool) -> Sequence[Expected]:
    effort = QUICK if aids.is_hurried else THOROUGH
    expected: Sequence[Expected] = _around_first(said, feed, aids, effort)
    expected = expected if _is_disputed(said, expected) else _with_the_others(said, expected)
    return said.forgiving_nan(expected) if forgive_nan else expected


def judge(said: Said, feed: Feed, outputs: Sequence[np.ndarray], aids: Aids) -> Judgement:
    is_hurried = aids.is_hurried or sum(each.nominal.size for each in said.centre) > _LARGE
    if is_hurried and not any(compare(said.centre, each) for each in (outputs, *said.others)):
        return conclude(said.by, said.centre, outputs, list, feed)
    for effort in (QUICK, THOROUGH):
        expected = _around_first(said, feed, aids, effort)
        is_disputed = _is_disputed(said, expected)
        if not is_disputed:
            mismatch = compare(_with_the_others(said, expected), outputs)
            if mismatch is None or mismatch.what != "values":
                break
    disagreement = Judgement(doubt=f"{' and '.join(said.by)} disagree")
    # They may differ only in how they order NaN, which leaves the other elements to judge.
    if is_disputed and _is_disputed(said, expected := [*said.forgiving_nan(expected)]):
        return disagreement
    final = _with_the_others(said, expected)
    judgement = conclude(said.by, final, outputs, lambda: said.forgiving_nan(final), feed)
    return disagreement if is_disputed and not judgement.mismatch else judgement
