"""IEEE arithmetic that numpy lacks: fused multiply-add, directed rounding and narrow formats."""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

import ml_dtypes
import numpy as np

from oracles.simulator.values import F16, F32, F64, S64, U8, U16, DType, Value, choose

TO_WHOLE: dict[str, Callable[[Value], Value]] = {
    "rn": np.rint,
    "rz": np.trunc,
    "rm": np.floor,
    "rp": np.ceil,
    "rna": lambda x: np.trunc(x + np.copysign(0.5, x)),
}

_underflows: set[object] = set()
_ALMOST_ONE = np.float32(1 - 2**-24)


def arithmetic_mode() -> np.errstate:
    """The numpy error state that instructions must run under."""
    return np.errstate(all="ignore", under="call", call=lambda *_: _underflows.add(None))


def flush(x: Value) -> Value:
    """Subnormals become zeros of the same sign."""
    if x.dtype is F32:
        # Fast math flushes nearly every operand. One product finds whether there is anything
        # to do: it underflows for every subnormal.
        x * _ALMOST_ONE
        if not _underflows:
            return x
        _underflows.clear()
    return choose(abs(x) < np.finfo(x.dtype).tiny, np.copysign(x.dtype.type(0), x), x)


class Format(NamedTuple):
    dtype: DType
    storage: DType  # how registers hold it
    precision: int
    min_exponent: int
    largest: float

    def widen(self, x: Value) -> Value:
        return (x if self.dtype is self.storage else x.view(self.dtype)).astype(F64)

    def narrow(self, x: Value, mode: str = "rn") -> Value:
        """Rounds a float64, once."""
        if self.dtype is F64 or (mode == "rn" and self.dtype is self.storage):
            return x.astype(self.dtype)
        exponent = np.maximum(np.frexp(x)[1] - 1, self.min_exponent) + 1 - self.precision
        rounded = np.ldexp(TO_WHOLE[mode](np.ldexp(x, -exponent)), exponent)
        low = -self.largest if mode in ("rz", "rp") else -np.inf
        high = self.largest if mode in ("rz", "rm") else np.inf
        rounded = choose(np.isinf(x), x, np.minimum(np.maximum(rounded, low), high))
        return np.asarray(rounded).astype(self.dtype).view(self.storage)[()]


def _format(dtype: type, storage: DType) -> Format:
    info = ml_dtypes.finfo(dtype)
    return Format(np.dtype(dtype), storage, info.nmant + 1, info.minexp, float(info.max))


FORMATS = {
    "f16": _format(np.float16, F16),
    "f32": _format(np.float32, F32),
    "f64": _format(np.float64, F64),
    "bf16": _format(ml_dtypes.bfloat16, U16),
    "e4m3": _format(ml_dtypes.float8_e4m3fn, U8),
    "e5m2": _format(ml_dtypes.float8_e5m2, U8),
}


def _two_sum(a: Value, b: Value) -> tuple[Value, Value]:
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


def sum_to_odd(a: Value, b: Value, mode: str = "rn") -> Value:
    """a + b in float64, rounded to odd, so that rounding it again is as good as rounding once."""
    total, error = _two_sum(a, b)
    if mode == "rm":  # the one mode in which x - x is -0
        total = -(-a - b)
    inexact = abs(error) > 0
    if not np.count_nonzero(inexact):
        return total
    towards_zero = inexact & ((error < 0) != (total < 0))
    return (total.view(S64) - towards_zero | inexact).view(F64)


def fma32(a: Value, b: Value, c: Value) -> Value:
    """To nearest, for results that will be flushed if subnormal."""
    product, addend = a.astype(F64) * b.astype(F64), c.astype(F64)
    total = product + addend
    # Rounding twice goes wrong only from exactly half way between two float32 values.
    if np.count_nonzero(total.view(S64) & 0x1FFFFFFF == 0x10000000):
        total = sum_to_odd(product, addend)
    return total.astype(F32)


def _split(x: Value) -> tuple[Value, Value]:
    scaled = x * (2.0**27 + 1)
    high = scaled - (scaled - x)
    return high, x - high


def _exact_fma(a: float, b: float, c: float, mode: str) -> float:
    exact = Fraction(a) * Fraction(b) + Fraction(c)
    if not exact:
        return -(-a * b - c) if mode == "rm" else a * b + c
    try:
        nearest = float(exact)
    except OverflowError:
        nearest = math.inf if exact > 0 else -math.inf
    up = mode == "rp" or (mode == "rz" and exact < 0)
    if mode != "rn" and (nearest < exact if up else nearest > exact):
        return math.nextafter(nearest, math.inf if up else -math.inf)
    return nearest


def fma64(a: Value, b: Value, c: Value, mode: str = "rn") -> Value:
    """Boldo and Melquiond's emulation, with exact fractions near the ends of the range."""
    product = a * b
    (a1, a2), (b1, b2) = _split(a), _split(b)
    low = a1 * b1 - product + a1 * b2 + a2 * b1 + a2 * b2
    high, error = _two_sum(c, product)
    tail = sum_to_odd(error, low)
    result, rest = _two_sum(high, tail)
    if mode != "rn":
        up = result < 0 if mode == "rz" else np.bool_(mode == "rp")
        moved = np.nextafter(result, choose(up, np.inf, -np.inf))
        result = choose(choose(up, rest > 0, rest < 0), moved, result)
    easy = (abs(product) > 2.0**-900) & (abs(result) > 2.0**-900) & (abs(rest) < np.inf)
    if easy.all():
        return result
    finite = np.isfinite(a) & np.isfinite(b)
    plain = choose(finite & np.isinf(c), c, -(-product - c) if mode == "rm" else product + c)
    cancels = (product == -c) & (low == 0) & (abs(product) > 2.0**-900)
    hard = ~easy & finite & np.isfinite(c) & (a != 0) & (b != 0) & ~cancels
    mended: Value = np.where(easy, result, plain)
    operands = (np.broadcast_to(x, mended.shape)[hard].tolist() for x in (a, b, c))
    mended[hard] = [_exact_fma(x, y, z, mode) for x, y, z in zip(*operands, strict=True)]
    return mended[()]
