"""Tensors that know how far a GPU's result may lie from theirs.

A formula over `Bounded` tensors yields its ideal value and, on request, a bound on its error under
`--use_fast_math`, carried forward step by step. Over integers the same formula is exact, and raises
`Undefined` where C leaves it undefined.
"""

import math
import operator
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

from generators import dtypes
from generators.arithmetic import Arithmetic, Pieces, Value, require
from generators.dtypes import Array, ArrayModule

Bound = Callable[[], Array]
# One unit in the last place of float32, relative. CUDA states its error bounds in these.
ULP = 2.0**-23
# Where a sum's worst case is more than this part of its terms, it says too little to be of use.
_USEFUL = 0.01


class Slack(NamedTuple):
    """The error of a step in float32, besides the rounding of its result."""

    relative: Array = 0.0
    absolute: Array = 0.0


class Bounded:
    def __init__(
        self, arithmetic: Arithmetic, array: Array, dtype: str, bound: Bound | None = None
    ) -> None:
        self.arithmetic = arithmetic
        self.xp: ArrayModule = arithmetic.xp
        self.array = self.xp.asarray(array)
        self.shape: tuple[int, ...] = self.array.shape
        self.rank = len(self.shape)
        self.dtype = dtype
        self.is_float = dtypes.is_float(dtype)
        self._bound = bound

    @cached_property
    def error(self) -> Array:
        """How far off each element may be as the operand of a further step; inf if unknown.

        An operator's own formula is not specified, so neither is an overflow half way through it.
        """
        xp, error = self.xp, self._error_as_result
        if self._bound is None:
            return error
        fits = ~(xp.abs(self.array) + error > dtypes.limits(self.dtype)[1])
        # An infinity in float64 may be our own overflow.
        return xp.where(fits | ((error == 0) & (self.dtype != "float64")), error, math.inf)

    @cached_property
    def _error_as_result(self) -> Array:
        error = self.xp.asarray(self._bound() if self._bound else 0.0)
        return self.xp.broadcast_to(error, self.shape)

    def settled(self) -> Value:
        if self._bound is None:
            return Value(self.array, self.dtype)
        xp, greatest = self.xp, dtypes.limits(self.dtype)[1]
        result = self.breaking(self.array, lambda a: xp.sign(a) * (xp.abs(a) > greatest))
        array = self.arithmetic.settle(self.array, self.dtype, lambda: result._error_as_result)
        return Value(xp.asarray(array), self.dtype)

    def breaking(self, at: Array, pieces: Pieces | None = None, by: float = math.inf) -> "Bounded":
        """This result has a pole, or jumps `by` so much, where `at` passes 0 or changes piece.

        Every function that is not continuous says so here. A float is then unconstrained wherever
        the error interval of `at` holds such a break, and an integer or a bool is not compared.
        """
        xp = self.xp
        straddles = self.arithmetic.straddles(at, pieces or xp.sign)
        if straddles is None:
            return self
        jump = xp.broadcast_to(xp.where(straddles, by, 0.0), self.shape)
        if self.is_float:
            return Bounded(
                self.arithmetic, self.array, self.dtype, lambda: self._error_as_result + jump
            )
        way = self.arithmetic.settle(xp.zeros(self.shape), "float64", lambda: xp.sign(jump))
        least, greatest = dtypes.limits(self.dtype)
        up, down = (way > 0) & (self.array < greatest), (way < 0) & (self.array > least)
        return self.exactly(
            (self.array + up) ^ down if self.dtype == "bool" else self.array + up - down
        )

    def rounded(self, function: Pieces) -> "Bounded":
        """To a whole number, by `floor` or its kin."""
        return self.through(function).breaking(self.array, function, by=1)

    def exactly(self, array: Array) -> "Bounded":
        """An errorless tensor: of this one's dtype if it holds floats, else of the array's."""
        array = self.xp.asarray(array)
        return Bounded(
            self.arithmetic, array, self.dtype if array.dtype.kind == "f" else array.dtype.name
        )

    def moved(self, move: Callable[[Array], Array]) -> "Bounded":
        """After a function that copies elements, picks the greatest, or puts zeros among them."""
        bound = (lambda: move(self.error)) if self._bound else None
        return Bounded(self.arithmetic, move(self.array), self.dtype, bound)

    def reshape(self, shape: Sequence[int]) -> "Bounded":
        return self.moved(lambda array: array.reshape(shape))

    def lift(self, other: "Bounded | float") -> "Bounded":
        """A number as a literal of this dtype. Attributes may pass through float32 on the way."""
        if isinstance(other, Bounded):
            return other
        if not self.is_float:
            least, greatest = dtypes.limits(self.dtype)
            require(other == int(other) and least <= other <= greatest, "the literal does not fit")
            return self.exactly(self.xp.asarray(int(other), self.dtype))
        ideal = self.xp.asarray(float(other))
        literal = Bounded(
            self.arithmetic, ideal, "float32" if self.dtype == "float64" else self.dtype
        )
        rounded = literal.step(ideal, exact=lambda: literal.holds(ideal))
        return Bounded(self.arithmetic, ideal, self.dtype, lambda: rounded.error)

    def holds(self, array: Array) -> Array:
        """Which elements this dtype has exactly. Of float64 we can vouch only for short ones."""
        dtype = "float32" if self.dtype == "float64" else self.dtype
        normal = self.xp.abs(array) >= dtypes.smallest_normal(dtype)
        return (array == 0) | (normal & (dtypes.round_to(self.xp, array, dtype) == array))

    def step(
        self,
        ideal: Array,
        carried: Bound = lambda: 0.0,
        slack: Callable[[], Slack] = Slack,
        exact: Bound = lambda: False,
    ) -> "Bounded":
        """A rounded step in this dtype, whose operands' errors amount to `carried`."""
        xp, dtype = self.xp, self.dtype

        def bound() -> Array:
            inherited, (relative, absolute) = carried(), slack()
            # Double precision has no fast math; its library is good to a few of its own ulps.
            scale = 2.0**-27 if dtype == "float64" else 1.0
            error = inherited + scale * (relative * (xp.abs(ideal) + inherited) + absolute)
            error = error + _roundoff(dtype) * (xp.abs(ideal) + error) + _underflow(dtype)
            certain = (~xp.isfinite(ideal) | exact()) & (inherited == 0) & (absolute != math.inf)
            return xp.where(certain, 0.0, xp.where(xp.isfinite(error), error, math.inf))

        return Bounded(self.arithmetic, ideal, dtype, bound)

    def through(
        self, function: Callable[[Array], Array], slack: Callable[[Array], Slack] | None = None
    ) -> "Bounded":
        """A function that is monotonic within the operand's error; exact if it has no slack."""
        xp, ideal = self.xp, function(self.array)

        def carried() -> Array:
            if self._bound is None:
                return 0.0
            below, above = function(self.array - self.error), function(self.array + self.error)
            spread = xp.maximum(xp.abs(below - ideal), xp.abs(above - ideal))
            known = xp.isfinite(spread) & xp.isfinite(self.error)
            return xp.where(self.error == 0, 0.0, xp.where(known, spread, math.inf))

        if slack is None:
            return Bounded(self.arithmetic, ideal, self.dtype, carried if self._bound else None)
        return self.step(ideal, carried, lambda: slack(self.array))

    def astype(self, dtype: str) -> "Bounded":
        xp = self.xp
        if dtype == self.dtype:
            return self
        if dtypes.is_float(dtype):
            cast = Bounded(self.arithmetic, self.array.astype("float64"), dtype)
            # Relax does not say whether a conversion to float8 saturates.
            saturates = (xp.abs(cast.array) > dtypes.limits(dtype)[1]) & (dtype in dtypes.FLOAT8)
            return cast.step(
                cast.array,
                lambda: self.error,
                lambda: Slack(absolute=xp.where(saturates, math.inf, 0.0)),
                lambda: cast.holds(cast.array),
            )
        if self.is_float and dtype != "bool":
            least, greatest = dtypes.limits(dtype)
            fits = (self.array >= float(least)) & (self.array < float(greatest + 1))
            require(fits.all(), f"a value does not fit {dtype}")
        whole = self.exactly(self.array.astype(dtype))
        pieces = xp.sign if dtype == "bool" else xp.trunc
        return whole.breaking(self.array, pieces) if self.is_float else whole

    def _combine(
        self, other: "Bounded", function: Callable[[Array, Array], Array], carried: Bound
    ) -> "Bounded":
        a, b = self.array, other.array
        result = self.xp.asarray(function(a, b))
        if self.is_float:
            return self.step(
                result,
                lambda: self.xp.where(self._decides(other) | other._decides(self), 0.0, carried()),
                exact=lambda: self.holds(result) & self.holds(a) & self.holds(b),
            )
        if self.dtype in dtypes.SIGNED:
            # Wrapping moves a result by the whole range, which float64 cannot fail to see.
            moved = self.xp.abs(function(a.astype("float64"), b.astype("float64")) - result)
            require((moved < float(dtypes.limits(self.dtype)[1])).all(), "signed overflow")
        return self.exactly(result)

    def _decides(self, other: "Bounded") -> Array:
        """Where this is a NaN or an infinity, which the other operand's error cannot change."""
        xp = self.xp
        if other._bound is None:
            return False
        has_a_sign = xp.abs(other.array) > other.error
        return (self.error == 0) & (xp.isnan(self.array) | (xp.isinf(self.array) & has_a_sign))

    def _scaled_error(self, factor: Array) -> Array:
        return self.xp.where(self.error == 0, 0.0, self.error * factor) if self._bound else 0.0

    def __add__(self, other: "Bounded | float") -> "Bounded":
        that = self.lift(other)
        return self._combine(that, operator.add, lambda: self.error + that.error)

    def __sub__(self, other: "Bounded | float") -> "Bounded":
        that = self.lift(other)
        return self._combine(that, operator.sub, lambda: self.error + that.error)

    def __mul__(self, other: "Bounded | float") -> "Bounded":
        xp, that = self.xp, self.lift(other)
        a, b = self.array, that.array

        def carried() -> Array:
            error = self._scaled_error(abs(b) + that.error) + that._scaled_error(abs(a))
            # A fused multiply-add skips an overflow, which for float64 we cannot follow.
            return xp.where(xp.isinf(a * b) & xp.isfinite(a) & xp.isfinite(b), math.inf, error)

        return self._combine(that, operator.mul, carried)

    def __neg__(self) -> "Bounded":
        if self.is_float:
            return Bounded(self.arithmetic, -self.array, self.dtype, self._bound)
        return self.lift(0) - self

    def __truediv__(self, other: "Bounded | float") -> "Bounded":
        xp, that = self.xp, self.lift(other)
        a, b = self.array, that.array
        if not self.is_float:
            floor = self // that
            return self.exactly(floor.array + ((floor.array < 0) & (a % b != 0)))
        ideal = xp.asarray(a / b)

        def carried() -> Array:
            inverse = 1 / xp.maximum(xp.abs(b) - that.error, 0.0)
            return self._scaled_error(inverse) + that._scaled_error(xp.abs(ideal) * inverse)

        def exact() -> Array:
            by_power_of_two = xp.abs(xp.frexp(b)[0]) == 0.5
            return (by_power_of_two | (a == 0)) & self.holds(ideal) & self.holds(a)

        def slack() -> Slack:
            # PTX's div.approx gives 0 where the divisor's inverse is denormal.
            is_flushed = (xp.abs(b) > 2.0**126) & (self.dtype != "float64")
            return Slack(xp.where(is_flushed, 1.0, 2 * ULP))

        return self.step(ideal, carried, slack, exact).breaking(b)

    def __floordiv__(self, other: "Bounded") -> "Bounded":
        if self.is_float:
            return (self / other).rounded(self.xp.floor)
        require((other.array != 0).all(), "integer division by zero")
        if self.dtype in dtypes.SIGNED:
            least = dtypes.limits(self.dtype)[0]
            require(((self.array != least) | (other.array != -1)).all(), "signed overflow")
        return self.exactly(self.array // other.array)

    def sum(self, axes: Sequence[int], keepdims: bool = False) -> "Bounded":
        return contract(
            lambda x: x.sum(axis=tuple(axes), keepdims=keepdims, dtype=x.dtype),
            [self],
            self.count(axes),
            drift=lambda: self._drift(axes, keepdims),
        )

    def _drift(self, axes: Sequence[int], keepdims: bool) -> Array:
        """The most that adding the terms in turn loses, as a part of their sizes so far."""
        xp, ends, axes = self.xp, range(-len(axes), 0), [axis % self.rank for axis in axes]
        kept = [extent for axis, extent in enumerate(self.shape) if axis not in axes]
        terms = xp.moveaxis(self.array, axes, [*ends]).reshape(*kept, self.count(axes))
        rounded = xp.cumsum(terms.astype(narrow := dtypes.numpy_dtype(self.dtype)), -1, narrow)
        lost = abs(rounded.astype("float64") - terms.cumsum(-1)) / abs(terms).cumsum(-1)
        most = xp.nan_to_num(lost).max(-1)
        return xp.expand_dims(most, tuple(axes)) if keepdims else most

    def mean(self, axes: Sequence[int], keepdims: bool = False) -> "Bounded":
        total, count = self.sum(axes, keepdims), self.count(axes)
        # float16 has no number for such a count, though it may have one for the mean.
        if self.is_float and count > dtypes.limits(self.dtype)[1]:
            return total / 256 / (count / 256)
        return total / count

    def count(self, axes: Sequence[int]) -> int:
        return math.prod(self.shape[axis] for axis in axes)


def contract(
    function: Callable[..., Array],
    operands: Sequence[Bounded],
    count: int,
    padded: bool = False,
    drift: Bound = lambda: math.inf,
) -> Bounded:
    """A function that adds up, in any order, at most `count` products of one element of each.

    With `padded`, some are products with zeros of its own, which an implementation may skip.
    `drift` is the part of the terms that is lost if they are added in turn, where that is known.
    """
    first, xp = operands[0], operands[0].xp
    ideal = xp.asarray(function(*(operand.array for operand in operands)))
    greatest = float(dtypes.limits(first.dtype)[1])

    def magnitudes() -> list[Array]:
        return [_finite_size(operand) + operand.error for operand in operands]

    if not first.is_float:
        if first.dtype in dtypes.SIGNED:
            require((function(*magnitudes()) < greatest + 1).all(), "a partial sum may overflow")
        return first.exactly(ideal)

    def bound() -> Array:
        sizes = magnitudes()
        total = function(*sizes)
        carried = sum(
            function(*sizes[:i], operand.error, *sizes[i + 1 :])
            for i, operand in enumerate(operands)
            if operand.error.any()
        )
        steps = max(count + len(operands) - 2, 0)
        share: Array = steps * (roundoff := _roundoff(first.dtype))
        if share > _USEFUL:
            # Roundings mostly cancel. They add up only while a sum keeps growing, and most so
            # if its terms are added in turn.
            growing = xp.minimum(share * xp.nan_to_num(ideal / total) ** 2, drift())
            share = xp.minimum(share, (4 + math.sqrt(steps)) * roundoff + growing)
        error = share * total + steps * _underflow(first.dtype)
        if all((xp.rint(operand.array) == operand.array).all() for operand in operands):
            fits = total * dtypes.unit_roundoff(first.dtype) <= 1
            error = xp.where(fits & (carried == 0), 0.0, error)
        error = xp.where(total + error <= greatest, error + carried, math.inf)
        # A term that is NaN or infinite decides the sum in any order, unless others overflow.
        is_nan = xp.isnan(ideal) & (first.dtype != "float64")
        decided = (xp.isfinite(error) | is_nan) & (carried == 0) & (not padded)
        error = xp.where(xp.isfinite(ideal), error, xp.where(decided, 0.0, math.inf))
        return xp.where(xp.isnan(error), math.inf, error)

    return Bounded(first.arithmetic, ideal, first.dtype, bound)


def product(function: Callable[[Array], Array], x: Bounded, count: int) -> Bounded:
    """A function that multiplies, in any order, at most `count` elements of an errorless `x`."""
    xp, ideal = x.xp, x.xp.asarray(function(x.array))
    sizes = _finite_size(x)
    highest = function(xp.maximum(sizes, 1.0))
    fits = highest < float(dtypes.limits(x.dtype)[1]) + 1
    if not x.is_float:
        require(x.dtype in dtypes.UNSIGNED or fits.all(), "a partial product may overflow")
        return x.exactly(ideal)

    def bound() -> Array:
        growth = math.expm1(min(count * _roundoff(x.dtype), 100))
        lowest = function(xp.where(sizes == 0, 1.0, xp.minimum(sizes, 1.0)))
        underflows = lowest < dtypes.smallest_normal(x.dtype) * (1 + growth)
        error = growth * xp.abs(ideal) + underflows * count * _underflow(x.dtype) * highest
        if (xp.rint(sizes) == sizes).all():
            error = xp.where(highest * dtypes.unit_roundoff(x.dtype) <= 1, 0.0, error)
        error = xp.where(xp.isfinite(ideal), error, xp.where(underflows, math.inf, 0.0))
        return xp.where(highest * (1 + growth) <= dtypes.limits(x.dtype)[1], error, math.inf)

    return Bounded(x.arithmetic, ideal, x.dtype, bound)


def _finite_size(x: Bounded) -> Array:
    sizes = x.xp.abs(x.array.astype("float64"))
    return x.xp.where(x.xp.isfinite(sizes), sizes, 1.0)


def _roundoff(dtype: str) -> float:
    # Tensor cores truncate float32 sums, and in float64 the reference rounds too. Narrow types
    # may be rounded twice, by way of float32.
    return dtypes.unit_roundoff(dtype) * (2 if dtype in ("float32", "float64") else 1.01)


def _underflow(dtype: str) -> float:
    """Types with float32's range have their denormals flushed; the others keep them."""
    flushed = dtype in ("float32", "bfloat16")
    return dtypes.smallest_normal(dtype) * (1 if flushed else 2 * dtypes.unit_roundoff(dtype))
