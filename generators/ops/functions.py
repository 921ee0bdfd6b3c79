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
_LIBRARY = Slack(8 * ULP, 4 * ULP)


def library(name: str) -> Callable[[Bounded], Bounded]:
    return lambda x: x.through(getattr(x.xp, name), lambda _: _LIBRARY)


def exponential(name: str) -> Callable[[Bounded], Bounded]:
    return lambda x: x.through(getattr(x.xp, name), lambda a: Slack((4 + 1.2 * abs(a)) * ULP))


exp = exponential("exp")


def log(x: Bounded) -> Bounded:
    return x.through(x.xp.log, lambda _: Slack(3 * ULP, 4 * ULP))


def sqrt(x: Bounded) -> Bounded:
    return x.through(x.xp.sqrt, lambda _: Slack(2 * ULP))


def rsqrt(x: Bounded) -> Bounded:
    # The sign of a zero is unspecified, and decides that of the infinity.
    return x.through(
        lambda a: 1 / x.xp.sqrt(a), lambda a: Slack(4 * ULP, x.xp.where(a == 0, math.inf, 0.0))
    )


def tanh(x: Bounded) -> Bounded:
    return x.through(x.xp.tanh, lambda _: Slack(2.0**-11, ULP))


def erf(x: Bounded) -> Bounded:
    if x.xp is np:
        return x.through(np.vectorize(math.erf, otypes=[float]), lambda _: _LIBRARY)
    from cupyx.scipy.special import erf

    return x.through(erf, lambda _: _LIBRARY)


def sigmoid(x: Bounded) -> Bounded:
    # Written as one step, since the exponential may overflow and do no harm.
    return x.through(lambda a: 1 / (1 + x.xp.exp(-a)), lambda a: _sigmoid_slack(x, a))


def _sigmoid_slack(x: Bounded, a: Array) -> Slack:
    # A half type rounds the exponential and the sum, and its exponential overflows early.
    roundings, floor = {"float16": (2.0**-9, 2.0**-15), "bfloat16": (2.0**-6, 0)}.get(
        x.dtype, (0, 0)
    )
    return Slack((8 + 1.2 * x.xp.minimum(abs(a), 1000)) * ULP + roundings, ULP + floor)


def _periodic(name: str) -> Callable[[Bounded], Bounded]:
    # Beyond π the guide gives no figure: reducing the argument costs an ulp of it.
    return lambda x: x.step(
        getattr(x.xp, name)(x.array),
        lambda: x.error,
        lambda: Slack(absolute=4 * ULP * (1 + abs(x.array))),
    )


sin, cos = _periodic("sin"), _periodic("cos")


def tan(x: Bounded) -> Bounded:
    # Each in the operand's dtype, as llvm has it where TVM folds a constant.
    return sin(x) / cos(x)


def power(x: Bounded, y: Bounded) -> Bounded:
    xp, a, b = x.xp, x.array, y.array

    def slack() -> Slack:
        # The fast form is exp2(y·log2(x)), which has no value unless x is positive.
        ordinary = ((a > 0) | (x.dtype == "float64") & (a != 0)) & xp.isfinite(a) & xp.isfinite(b)
        ulps = 4 + abs(b) * (4 + 4 * abs(xp.log2(abs(a))))
        return Slack(xp.expm1(ulps * ULP), xp.where(ordinary, 0.0, math.inf))

    return x.step(xp.power(a, b), slack=slack)


def atan2(y: Bounded, x: Bounded) -> Bounded:
    # On the cut the unspecified sign of a zero decides. Huge operands defeat fast division.
    unknown = ((y.array == 0) & (x.array <= 0)) | (abs(x.array) + abs(y.array) > 2.0**126)
    return y.step(
        y.xp.arctan2(y.array, x.array),
        slack=lambda: Slack(_LIBRARY.relative, y.xp.where(unknown, math.inf, _LIBRARY.absolute)),
    )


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
