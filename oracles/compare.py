"""What each output element may be, and whether it is."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from generators import dtypes
from generators.frozen import Frozen

_ELEMENTS_SHOWN = 5
# Of an output's largest element. An error below it speaks of precision, not of logic.
_SLIGHT = 0.01
# An element counts as compared if an error of this part of it would not have gone by.
_TELLING = 0.1
# A bound is for the worst that rounding can do, and it commonly does less by this factor.
_WORST_OVER_COMMON = 16


@dataclass(frozen=True)
class Expected:
    """One output. The arrays have its shape, in its dtype's working type."""

    dtype: str
    nominal: np.ndarray
    low: np.ndarray
    high: np.ndarray
    # Elements that nothing can be said of: a tie, a boundary, references that disagree.
    left_out: np.ndarray

    @classmethod
    def exactly(cls, nominal: np.ndarray, dtype: str) -> "Expected":
        return cls(dtype, nominal, nominal, nominal, np.zeros(nominal.shape, bool))

    @classmethod
    def of(cls, array: np.ndarray, left_out: np.ndarray | bool = False) -> "Expected":
        dtype = array.dtype.name
        exact = cls.exactly(array.astype(dtypes.working_dtype(dtype)), dtypes.unpacked_dtype(dtype))
        return exact.without(left_out)

    @property
    def width(self) -> np.ndarray:
        """How far each element may lie from its nominal value."""
        return np.asarray(np.maximum(self.distance(self.low), self.distance(self.high)))

    @property
    def stored_width(self) -> np.ndarray:
        return self.as_stored(self.width)

    def as_stored(self, width: np.ndarray) -> np.ndarray:
        """Infinite where the element is left out. Only float64 needs more range than float32's."""
        dtype = "float64" if self.dtype == "float64" else "float32"
        with np.errstate(over="ignore"):
            return np.where(self.left_out, np.inf, width).astype(dtype)

    def distance(self, values: np.ndarray) -> np.ndarray:
        """From the nominal values. It is infinite where only one of the two is a NaN."""
        with np.errstate(all="ignore"):
            values = np.asarray(values).astype(self.nominal.dtype)
            is_same = (values == self.nominal) | (np.isnan(values) & np.isnan(self.nominal))
            apart = np.abs(values - self.nominal) if dtypes.is_float(self.dtype) else 1.0
        return np.where(is_same, 0.0, np.where(np.isnan(apart), np.inf, apart))

    def rounding(self, error: float) -> np.ndarray:
        """This part of each float, or of the least number that has all its digits."""
        if self.dtype not in dtypes.FLOATS:
            return np.zeros(self.nominal.shape)
        least = dtypes.smallest_normal(self.dtype)
        size = np.where(np.isfinite(self.nominal), np.abs(self.nominal), 0)
        return np.asarray(error * size + least * (error if self.dtype == "float16" else 1))

    def wrong(self, actual: np.ndarray) -> np.ndarray:
        """A masked element is one that the run did not get to."""
        with np.errstate(invalid="ignore"):
            values = np.asarray(actual).astype(self.nominal.dtype)
        inside = (self.low <= values) & (values <= self.high)
        both_nan = np.isnan(values) & np.isnan(self.nominal)
        return np.asarray(~(inside | both_nan | self.left_out | np.ma.getmaskarray(actual)))

    def compared(self, actual: np.ndarray) -> np.ndarray:
        """Of elements that are not wrong, those whose bound says that they are right."""
        width, telling = self.width, _TELLING * np.abs(self.nominal.astype(float))
        if self.dtype in dtypes.FLOATS:
            # A zero has no tenth. Functions such as `sin` err near it as they do near 1.
            near_one = _WORST_OVER_COMMON * dtypes.unit_roundoff(self.dtype) * 2
            telling = np.where(self.nominal == 0, near_one, telling)
        is_close = (width < _WORST_OVER_COMMON * telling) & (self.distance(actual) < telling / 2)
        is_told = (width == 0) | (width < telling) | is_close
        return np.asarray(is_told & ~self.left_out & ~np.ma.getmaskarray(actual))

    def is_just(self, array: np.ndarray) -> bool:
        is_alike = (array.shape, array.dtype.name) == (self.nominal.shape, self.dtype)
        return is_alike and not (self.left_out.any() or self.distance(array).any() or self.is_blank)

    @property
    def is_blank(self) -> bool:
        """All zeros, as an output is before a call."""
        return not self.nominal.any()

    def without(self, elements: np.ndarray | bool) -> "Expected":
        return replace(self, left_out=np.asarray(self.left_out | elements))

    def widened(self, by: np.ndarray | float) -> "Expected":
        """What may move by any amount, or is no float and may move at all, is left out."""
        if not dtypes.is_float(self.dtype):
            return self.without(np.greater(by, 0))
        finite = np.where(np.isfinite(by), by, 0)
        with np.errstate(all="ignore"):
            wider = replace(self, low=self.low - finite, high=self.high + finite)
        return wider.without(~np.isfinite(by))

    def including(self, values: np.ndarray) -> "Expected":
        distance = self.distance(values)
        if not dtypes.is_float(self.dtype):
            return self.without(distance > 0)
        values = np.where(np.isfinite(distance), values.astype(float), self.nominal)
        low, high = np.minimum(self.low, values), np.maximum(self.high, values)
        return replace(self, low=low, high=high).without(np.isinf(distance))


class Difference(Frozen):
    index: tuple[int, ...]
    expected: str
    actual: str


class Mismatch(Frozen):
    what: Literal["output count", "shape", "dtype", "values"]
    output: int = 0
    summary: str
    first: tuple[Difference, ...] = ()
    is_slight: bool = False


def compare(expected: Sequence[Expected], arrays: Sequence[np.ndarray]) -> Mismatch | None:
    if len(arrays) != len(expected):
        return Mismatch(what="output count", summary=f"{len(arrays)} outputs, not {len(expected)}")
    for output, (wanted, actual) in enumerate(zip(expected, arrays, strict=True)):
        if actual.shape != wanted.nominal.shape:
            shapes = f"{list(actual.shape)}, not {list(wanted.nominal.shape)}"
            return Mismatch(what="shape", output=output, summary=f"output {output} is {shapes}")
        if actual.dtype.name != dtypes.unpacked_dtype(wanted.dtype):
            types = f"{actual.dtype.name}, not {wanted.dtype}"
            return Mismatch(what="dtype", output=output, summary=f"output {output} is {types}")
        wrong, count, actual = wanted.wrong(actual), np.ma.count(actual), np.asarray(actual)
        if wrong.any():
            return Mismatch(
                what="values",
                output=output,
                summary=f"{wrong.sum()} of {count} elements of output {output} differ",
                first=tuple(
                    _difference(wanted, actual, tuple(index))
                    for index in np.argwhere(wrong)[:_ELEMENTS_SHOWN].tolist()
                ),
                is_slight=_is_slight(wanted, actual, wrong),
            )
    return None


def _is_slight(wanted: Expected, actual: np.ndarray, wrong: np.ndarray) -> bool:
    if not dtypes.is_float(wanted.dtype):
        return False
    largest = np.abs(wanted.nominal[np.isfinite(wanted.nominal)]).max(initial=0)
    with np.errstate(all="ignore"):
        errors = np.abs(actual.astype("float64") - wanted.nominal)
    return bool((np.asarray(errors)[wrong] <= _SLIGHT * largest).all())


def _difference(wanted: Expected, actual: np.ndarray, index: tuple[int, ...]) -> Difference:
    low, high = wanted.low[index], wanted.high[index]
    tolerance = f" ± {(high - low) / 2:.2g}" if high > low else ""
    nominal = np.asarray(wanted.nominal[index]).astype(actual.dtype)[()]
    return Difference(index=index, expected=f"{nominal!s}{tolerance}", actual=str(actual[index]))
