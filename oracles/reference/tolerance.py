"""A program's meaning, with a tolerance for each element found by nudging every inexact step."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from generators import dtypes
from generators.arithmetic import Arithmetic, Pieces, Value
from generators.case import Program
from generators.dtypes import Array, ArrayModule
from oracles.compare import Expected
from oracles.reference.breaks import Breaks


class Effort(NamedTuple):
    """How many evaluations err by the whole bound at each step, and how many by a part of it."""

    extreme: int
    interior: int


NOMINAL = Effort(0, 0)
QUICK = Effort(4, 0)
THOROUGH = Effort(32, 96)

# Samples do not find the worst combination of errors, so their range is widened on each side.
_MARGIN = 0.5
# Stand-ins for a value that nothing can be said of: between them they move whatever uses it.
_ANYTHING = (np.inf, -np.inf, np.nan, 0.0)
# Fast math flushes denormals in the types that are computed as float32.
_FLUSHED = ("float32", "bfloat16")


class Nudged(Arithmetic):
    """One way for a correct GPU to err. `sample` numbers the ways."""

    def __init__(self, breaks: Breaks, sample: int, *, interior: bool, forgive_nan: bool) -> None:
        super().__init__(breaks.xp)
        self.breaks, self.results, self.sites = breaks, 0, itertools.count()
        self.sample, self.interior, self.forgive_nan = sample, interior, forgive_nan
        self.random = np.random.RandomState(sample)

    def settle(self, ideal: Array, dtype: str, error: Callable[[], Array]) -> Array:
        xp = self.xp
        bound = xp.asarray(error())
        unbounded = xp.isinf(bound)
        # A float64 reference errs as much as the device does, and then rounds the nudge itself.
        bound = xp.where(xp.isfinite(bound), bound, 0) * (4 if dtype == "float64" else 1)
        rounding = xp.abs(ideal - dtypes.round_to(xp, ideal, dtype))
        bound = xp.maximum(bound, xp.where(xp.isfinite(rounding), rounding, 0))
        if dtype in _FLUSHED:
            bound = xp.where(_is_denormal(ideal, dtype), xp.maximum(bound, xp.abs(ideal)), bound)
        nudged = ideal + bound * self._direction(ideal.shape)
        if self.interior and self.sample % 2:
            # Only rounded values can be exactly equal, or land exactly on a boundary.
            nudged = dtypes.round_to(xp, nudged, dtype)
        elif self.sample % 4:
            # Some samples skip this, as a fused multiply-add skips its product's overflow.
            nudged = _overflowed(xp, nudged, dtype)
        return xp.where(unbounded, _ANYTHING[self.sample % len(_ANYTHING)], nudged)

    def received(self, value: Value) -> Value:
        """Any instruction may flush a denormal operand, even one that does not round."""
        if value.dtype not in _FLUSHED:
            return value
        denormal = _is_denormal(*value)
        if not (denormal & (value.array != 0)).any():
            return value
        flushed = denormal & (self._direction(value.array.shape) > 0)
        return Value(self.xp.where(flushed, value.array * 0, value.array), value.dtype)

    def computed(self, value: Value) -> Value:
        """The sign of a zero hangs on a sum's first term, on fusion, and on which of a tie wins."""
        self.results, self.sites = self.results + 1, itertools.count()
        if not dtypes.is_float(value.dtype) or self.sample % 4 > 1:
            return value
        zero = (0.0, -0.0)[self.sample % 2]
        return Value(self.xp.where(value.array == 0, zero, value.array), value.dtype)

    def straddles(self, at: Array, pieces: Pieces) -> Array | None:
        self.breaks.note(site := (self.results, next(self.sites)), at, pieces)
        return self.breaks.held.get(site)

    def compared(self, operand: Array) -> Array:
        if not self.forgive_nan:
            return operand
        # One for all moves a sorted line's ends, even where an earlier step has passed the NaN on.
        others = self.xp.asarray(self.random.choice(_ANYTHING, operand.shape * (self.sample % 2)))
        stand_in = _ANYTHING[self.sample] if self.sample < len(_ANYTHING) else others
        return self.xp.where(self.xp.isnan(operand), stand_in, operand)

    def _direction(self, shape: tuple[int, ...]) -> Array:
        if self.interior:
            return self.xp.asarray(self.random.uniform(-1, 1, shape))
        if self.sample < 2:
            return (1, -1)[self.sample]
        # Equal operands give equal errors, so some samples push a whole step one way.
        whole_step = self.sample % 4 == 0
        return self.xp.asarray(self.random.choice((-1, 1), () if whole_step else shape))


def expect(
    program: Program,
    feed: dict[str, np.ndarray],
    effort: Effort = QUICK,
    *,
    xp: ArrayModule = np,
    forgive_nan: bool = False,
) -> list[Expected]:
    """Raises `Undefined`, also where only rounding stands between the program and having none.

    With `forgive_nan`, elements that depend on how a NaN is ordered are left out.
    """
    inputs = {name: Value.of(array, xp) for name, array in feed.items()}

    def evaluate(arithmetic: Arithmetic) -> list[Value]:
        received = {name: arithmetic.received(value) for name, value in inputs.items()}
        outputs = program.evaluate(received, arithmetic)
        return [Value(_on_host(output.array), output.dtype) for output in outputs]

    return sampled(evaluate, lambda: effort, xp, forgive_nan)


def sampled(
    evaluate: Callable[[Arithmetic], list[Value]],
    affordable: Callable[[], Effort],
    xp: ArrayModule = np,
    forgive_nan: bool = False,
) -> list[Expected]:
    """The effort is asked for once the first evaluation has shown what one costs."""
    breaks, plain = Breaks(xp), Arithmetic(xp)

    def samples(numbers: range, *, interior: bool) -> Iterable[list[Value]]:
        return (
            evaluate(Nudged(breaks, number, interior=interior, forgive_nan=forgive_nan))
            for number in numbers
        )

    with np.errstate(all="ignore"):
        nominal = [Expected.exactly(*output) for output in evaluate(plain)]
        if (effort := affordable()) == NOMINAL or not plain.steps:
            return nominal
        extreme = _cover(nominal, samples(range(effort.extreme), interior=False))
        every = _cover(extreme, samples(range(effort.extreme, sum(effort)), interior=True))
        # What one break lets through can reach the next.
        while breaks.find_more():
            every = _cover(every, samples(range(len(_ANYTHING)), interior=False))
        return [_with_margin(*pair) for pair in zip(extreme, every, strict=True)]


def _on_host(array: Array) -> np.ndarray:
    return np.asarray(array.get() if hasattr(array, "get") else array)


def _is_denormal(values: Array, dtype: str) -> Array:
    return abs(values) < dtypes.smallest_normal(dtype)


def _overflowed(xp: ArrayModule, values: Array, dtype: str) -> Array:
    greatest = dtypes.limits(dtype)[1] * (1 + dtypes.unit_roundoff(dtype) / 2)
    return xp.where(xp.abs(values) > greatest, values * np.inf, values)


def _cover(outputs: Sequence[Expected], samples: Iterable[list[Value]]) -> Sequence[Expected]:
    for sample in samples:
        outputs = [_including(*pair) for pair in zip(outputs, sample, strict=True)]
    return outputs


def _including(output: Expected, sample: Value) -> Expected:
    is_float = dtypes.is_float(output.dtype)
    values = _overflowed(np, sample.array, output.dtype) if is_float else sample.array
    same = (values == output.nominal) | (np.isnan(values) & np.isnan(output.nominal))
    if not is_float:
        return output.without(~same)
    jumped = ~same & ~(np.isfinite(values) & np.isfinite(output.nominal))
    low, high = np.minimum(output.low, values), np.maximum(output.high, values)
    return Expected(output.dtype, output.nominal, low, high, output.left_out | jumped)


def _with_margin(extreme: Expected, every: Expected) -> Expected:
    if not dtypes.is_float(every.dtype):
        return every
    spread = np.nan_to_num(every.high - every.low)
    # Where small errors do more than the largest ones, the samples cannot be trusted.
    last_place = 4 * dtypes.unit_roundoff(every.dtype) * np.abs(every.nominal)
    erratic = spread > 4 * (extreme.high - extreme.low) + last_place
    low, high = every.low - _MARGIN * spread, every.high + _MARGIN * spread
    return Expected(every.dtype, every.nominal, low, high, every.left_out | erratic)
