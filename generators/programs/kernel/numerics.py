"""Sums and products whose order is TVM's to choose, with their error bounds."""

import math

from generators import dtypes
from generators.arithmetic import Arithmetic, Undefined, Value, require
from generators.dtypes import Array, ArrayModule

# Magnitudes are compared in float64, which counts whole numbers no further.
_LARGEST_COUNTED = 2**53


def common_dtype(values: list[Value], xp: ArrayModule) -> str:
    """The one numeric dtype of operands that are finite and not empty."""
    if len({value.dtype for value in values}) != 1 or values[0].dtype not in dtypes.NUMERIC:
        raise Undefined("the operands need one numeric dtype")
    if not all(value.array.size and xp.isfinite(value.array).all() for value in values):
        raise Undefined("an operand is empty or not finite")
    return values[0].dtype


def checked(array: Array, dtype: str, xp: ArrayModule) -> Array:
    """`array`, a float64 result, provided that it is within the dtype's range."""
    least, greatest = dtypes.limits(dtype)
    if not dtypes.is_float(dtype):
        least, greatest = max(least, -_LARGEST_COUNTED), min(greatest, _LARGEST_COUNTED)
    require(xp.all((array >= least) & (array <= greatest)), f"a value overflows {dtype}")
    return array


def total(
    terms: Array, axes: tuple[int, ...], dtype: str, arithmetic: Arithmetic, whole: bool
) -> Array:
    """The sum over `axes`, in any order, of float64 terms that may each be rounded once.

    `whole` says that the terms were made from whole numbers alone.
    """
    xp = arithmetic.xp
    ideal = xp.asarray(terms.sum(axis=axes))
    magnitude = checked(xp.asarray(xp.abs(terms).sum(axis=axes)), dtype, xp)
    if not dtypes.is_float(dtype):
        return ideal
    roundoff = dtypes.unit_roundoff(dtype)
    steps = math.prod(terms.shape[axis] for axis in axes) + 1

    def error() -> Array:
        # Doubled for the float64 reference's own rounding; fast math flushes denormals.
        growth = math.expm1(min(steps * roundoff, 50)) * (2 if dtype == "float64" else 1)
        bound = growth * magnitude + steps * dtypes.smallest_normal(dtype)
        return xp.where((magnitude * roundoff < 1) & whole, 0.0, bound)

    return arithmetic.settle(ideal, dtype, error)


def is_whole(array: Array, xp: ArrayModule) -> bool:
    return bool(xp.all(array == xp.rint(array)))


def finished(array: Array, dtype: str, xp: ArrayModule) -> Value:
    return Value(xp.asarray(array).astype(dtypes.working_dtype(dtype)), dtype)
