"""Element types, by TVM's names."""

from functools import cache
from typing import Any

import ml_dtypes
import numpy as np

# A numpy or a cupy array, and the module that it belongs to.
Array = Any
ArrayModule = Any

SIGNED = ("int8", "int16", "int32", "int64")
UNSIGNED = ("uint8", "uint16", "uint32", "uint64")
INTEGERS = SIGNED + UNSIGNED
FLOATS = ("float16", "bfloat16", "float32", "float64")
FLOAT8 = ("float8_e4m3fn", "float8_e5m2")
NUMERIC = FLOATS + INTEGERS
SUB_BYTE_BITS = {"int1": 1, "int4": 4, "uint4": 4}
ALL = ("bool", *NUMERIC, *FLOAT8, *SUB_BYTE_BITS)
# With those that only users' scripts have.
KNOWN = (*ALL, "float4_e2m1fn", "float8_e8m0fnu", "float8_e4m3fnuz", "float8_e5m2fnuz")


def is_float(dtype: str) -> bool:
    return "float" in dtype


@cache
def numpy_dtype(dtype: str) -> np.dtype[Any]:
    return np.dtype(getattr(ml_dtypes, dtype, dtype))


def unpacked_dtype(dtype: str) -> str:
    """numpy and cupy have no packed types, so each sub-byte element is held in a byte."""
    return "int8" if dtype in SUB_BYTE_BITS else dtype


def working_dtype(dtype: str) -> str:
    """What references compute in: wide for floats, and a type that cupy has too."""
    return "float64" if is_float(dtype) else unpacked_dtype(dtype)


@cache
def unit_roundoff(dtype: str) -> float:
    """The largest relative error of one correctly rounded step."""
    return float(ml_dtypes.finfo(numpy_dtype(dtype)).eps) / 2


@cache
def smallest_normal(dtype: str) -> float:
    return float(ml_dtypes.finfo(numpy_dtype(dtype)).smallest_normal)


@cache
def limits(dtype: str) -> tuple[Any, Any]:
    """The least and the greatest finite value."""
    if dtype == "bool":
        return 0, 1
    if is_float(dtype):
        greatest = float(ml_dtypes.finfo(numpy_dtype(dtype)).max)
        return -greatest, greatest
    info = ml_dtypes.iinfo(numpy_dtype(dtype))
    return int(info.min), int(info.max)


def is_beyond(values: np.ndarray, dtype: str) -> np.ndarray:
    """Where this integer type cannot hold the whole part, so that C leaves a cast undefined."""
    whole, (least, greatest) = np.trunc(values.astype("float64")), limits(dtype)
    return np.asarray(~((whole >= float(least)) & (whole < float(greatest + 1))))


def round_to(xp: ArrayModule, values: Array, dtype: str) -> Array:
    """The nearest values of a float type, ties to even, still held as float64."""
    if dtype == "float64":
        return values
    if dtype in ("float16", "float32"):
        return values.astype(dtype).astype("float64")
    magnitude = xp.maximum(xp.abs(xp.nan_to_num(values)), smallest_normal(dtype))
    spacing = xp.ldexp(xp.full(values.shape, unit_roundoff(dtype)), xp.frexp(magnitude)[1])
    rounded = xp.rint(values / spacing) * spacing
    return xp.where(xp.abs(rounded) > limits(dtype)[1], rounded * np.inf, rounded)
