"""Mathematical functions, each with the error that CUDA allows it under `--use_fast_math`.

The figures are those of the programming guide's tables for float32, rounded up. Half types are
computed in float32 and rounded once more.
"""

import math
from collections.abc import Callable

import numpy as np

from generators.dtypes import Array
from generators.ops.error_bounds import ULP, Bounded, Slack

# Functions with no fast form are good to 4 ulps, but may be built on ones that have.
LIBRARY = Slack(8 * ULP, 4 * ULP)


def library(name: str) -> Callable[[Bounded], Bounded]:
    return lambda x: x.through(getattr(x.xp, name), lambda _: LIBRARY)


def ending_at_one(name: str) -> Callable[[Bounded], Bounded]:
    """A library function whose domain ends at 1, or at 1 and -1."""
    return lambda x: library(name)(x).breaking(
        x.array, lambda a: x.xp.sign(a - 1) + x.xp.sign(a + 1)
    )


def _exponent(x: Bounded) -> Array:
    """Its size, as far as that adds to the error of an exponential which is not 0 or infinite."""
    return x.xp.minimum(abs(x.array), 1000)


def exponential(name: str) -> Callable[[Bounded], Bounded]:
    return lambda x: x.through(getattr(x.xp, name), lambda _: Slack((4 + 1.2 * _exponent(x)) * ULP))


exp = exponential("exp")


def log(x: Bounded) -> Bounded:
    return x.through(x.xp.log, lambda _: Slack(3 * ULP, 4 * ULP)).breaking(x.array)


def sqrt(x: Bounded) -> Bounded:
    return x.through(x.xp.sqrt, lambda _: Slack(2 * ULP)).breaking(x.array)


def rsqrt(x: Bounded) -> Bounded:
    return x.through(lambda a: 1 / x.xp.sqrt(a), lambda _: Slack(4 * ULP)).breaking(x.array)


def tanh(x: Bounded) -> Bounded:
    return x.through(x.xp.tanh, lambda _: Slack(2.0**-11, ULP))


def erf(x: Bounded) -> Bounded:
    if x.xp is np:
        return x.through(np.vectorize(math.erf, otypes=[float]), lambda _: LIBRARY)
    from cupyx.scipy.special import erf

    return x.through(erf, lambda _: LIBRARY)


def sigmoid(x: Bounded) -> Bounded:
    # Written as one step, since the exponential may overflow and do no harm.
    return x.through(lambda a: 1 / (1 + x.xp.exp(-a)), lambda _: _sigmoid_slack(x))


def _sigmoid_slack(x: Bounded) -> Slack:
    # A half type rounds the exponential and the sum, and its exponential overflows early.
    roundings, floor = {"float16": (2.0**-9, 2.0**-15), "bfloat16": (2.0**-6, 0)}.get(
        x.dtype, (0, 0)
    )
    return Slack((8 + 1.2 * _exponent(x)) * ULP + roundings, ULP + floor)


def _periodic(name: str) -> Callable[[Bounded], Bounded]:
    # Beyond π the guide gives no figure: reducing the argument costs an ulp of it.
    return lambda x: x.step(
        getattr(x.xp, name)(x.array),
        lambda: x.error,
        lambda: Slack(absolute=4 * ULP * (1 + x.xp.nan_to_num(abs(x.array)))),
    )


sin, cos = _periodic("sin"), _periodic("cos")


def tan(x: Bounded) -> Bounded:
    # Each in the operand's dtype, as llvm has it where TVM folds a constant.
    return sin(x) / cos(x)


def power(x: Bounded, y: Bounded) -> Bounded:
    xp, a, b = x.xp, x.array, y.array

    def slack() -> Slack:
        # The fast form is exp2(y·log2(x)). Where either is not finite, the result is exact.
        ulps = 4 + abs(b) * (4 + 4 * abs(xp.log2(abs(a))))
        return Slack(xp.expm1(xp.where(xp.isfinite(ulps), xp.minimum(ulps * ULP, 100), 0.0)))

    # A negative base has a power only at each whole exponent. That of 0 jumps at one of them.
    result = x.step(xp.power(a, b), slack=slack).breaking(a)
    return result.breaking(xp.where(a <= 0, b, math.nan), lambda e: xp.floor(e) + xp.ceil(e))


def atan2(y: Bounded, x: Bounded) -> Bounded:
    xp, a, b = y.xp, y.array, x.array
    angle = y.step(xp.arctan2(a, b), slack=lambda: LIBRARY)
    # It jumps across the negative axis, and at the origin.
    return angle.breaking(xp.where(b > 0, math.nan, a)).breaking(xp.hypot(a, b))


def select(condition: Array, x: Bounded, y: Bounded) -> Bounded:
    xp = x.xp
    chosen = xp.where(condition, x.array, y.array)
    if not x.is_float:
        return x.exactly(chosen)
    return Bounded(x.arithmetic, chosen, x.dtype, lambda: xp.where(condition, x.error, y.error))


def softmax(x: Bounded, axis: int) -> Bounded:
    powers = exp(below_greatest(x, axis))
    return powers / powers.sum([axis], keepdims=True)


def below_greatest(x: Bounded, axis: int) -> Bounded:
    return x - x.moved(lambda a: a.max(axis=axis, keepdims=True)) if x.array.size else x
