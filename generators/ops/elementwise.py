"""Operators that work on each element alone: arithmetic, comparisons, bits, casts, activations."""

import math
import operator
from collections.abc import Callable
from typing import Any, Literal

from pydantic import PositiveFloat

from generators import dtypes
from generators.arithmetic import require
from generators.dtypes import FLOAT8, FLOATS, INTEGERS, NUMERIC, SIGNED, UNSIGNED
from generators.ops import functions as f
from generators.ops.draw import Draw, Range
from generators.ops.error_bounds import Bounded
from generators.ops.op import ANY, Attrs, Form, Op, exact, nn, node, normal_axis, unary

POSITIVE = (0.25, 8)
BITS = ("bool", *INTEGERS)
CASTABLE = (*ANY, *FLOAT8)


def binary(first: Range | None = None, second: Range | None = None) -> Callable[[Draw], None]:
    return lambda d: d.operand(d.broadcastable(d.tensor(within=first)), second)


def draw_division(d: Draw) -> None:
    shape = d.tensor(within=d.pick((None, (-60, 60))))
    negative = d.dtype not in UNSIGNED and d.chance(0.35)
    d.operand(d.broadcastable(shape), (-7, -1) if negative else (1, 7))


def draw_power(d: Draw) -> None:
    # Only a whole exponent gives a negative base a power.
    signed = d.chance(0.3)
    shape = d.tensor(within=None if signed else POSITIVE)
    d.operand(d.broadcastable(shape), (-3, 3), mode="whole" if signed else None)


def draw_left_shift(d: Draw) -> None:
    shape = d.tensor(within=(0, 7))
    d.operand(d.broadcastable(shape), (0, bit_count(d.dtype) - (4 if d.dtype in SIGNED else 1)))


def draw_right_shift(d: Draw) -> None:
    shape = d.tensor(within=(-(2**40), 2**40))
    d.operand(d.broadcastable(shape), (0, bit_count(d.dtype) - 1))


def draw_where(d: Draw) -> None:
    shape = d.tensor()
    d.operand(d.broadcastable(shape))
    d.operand(d.broadcastable(shape), dtype="bool")


def draw_clip(d: Draw) -> Attrs:
    d.tensor()
    unit = d.pick((1.0, 0.3)) if d.dtype in FLOATS else 1
    low = d.between(0 if d.dtype in UNSIGNED else -3, 2)
    return {"min": low * unit, "max": (low + d.between(0, 4)) * unit}


def draw_cast(d: Draw) -> Attrs:
    dtype = d.pick(CASTABLE + FLOATS)
    high = d.pick((4, 120))
    d.tensor(within=(0 if dtype in UNSIGNED and dtypes.is_float(d.dtype) else -high, high))
    return {"dtype": dtype}


def draw_prelu(d: Draw) -> Attrs:
    shape = d.tensor((1, 5))
    axis = d.axis(shape)
    d.operand([1 if d.chance(0.2) else shape[axis]])
    return {"axis": axis}


def bit_count(dtype: str) -> int:
    return dtypes.numpy_dtype(dtype).itemsize * 8


def shift(x: Bounded, y: Bounded, left: bool) -> Bounded:
    require(((y.array >= 0) & (y.array < bit_count(x.dtype))).all(), "the shift is out of range")
    if not left:
        return x.exactly(x.array >> y.array)
    shifted = x.array << y.array
    if x.dtype in SIGNED:
        require(((shifted >= 0) & (shifted >> y.array == x.array)).all(), "signed overflow")
    return x.exactly(shifted)


def absolute(x: Bounded) -> Bounded:
    require(x.dtype not in SIGNED or (x.array > dtypes.limits(x.dtype)[0]).all(), "signed overflow")
    return x.exactly(abs(x.array))


def remainder(x: Bounded, y: Bounded, floored: bool) -> Bounded:
    if x.is_float:
        rest = x - (x / y).rounded(x.xp.floor if floored else x.xp.trunc) * y
        return rest if floored else f.select(x.xp.isinf(y.array) & x.xp.isfinite(x.array), x, rest)
    return x.exactly(x.array - (x // y if floored else x / y).array * y.array)


def sign(x: Bounded) -> Bounded:
    return x.rounded(x.xp.sign) if x.is_float else x.exactly(x.xp.sign(x.array))


def clip(x: Bounded, min: float, max: float) -> Bounded:
    require(min <= max, "the limits are the wrong way round")
    low, high = x.lift(min), x.lift(max)
    return f.select(x.array < min, low, f.select(x.array > max, high, x))


def prelu(x: Bounded, slope: Bounded, axis: int) -> Bounded:
    require(slope.shape in ((1,), (x.shape[axis],)), "one slope is needed for each channel")
    trailing = x.rank - 1 - normal_axis(axis, x.rank)
    return f.select(x.array > 0, x, x * slope.reshape(slope.shape + (1,) * trailing))


def onnx_leakyrelu(ox: Any, x: Any, alpha: float) -> Any:
    return ox.PRelu(x, ox.constant(alpha, x.dtype)) if ox.steps else ox.LeakyRelu(x, alpha=alpha)


def onnx_prelu(ox: Any, x: Any, slope: Any, axis: int) -> Any:
    trailing = x.rank - 1 - axis % x.rank
    return ox.PRelu(
        x, ox.Unsqueeze(slope, axes=list(range(1, trailing + 1))) if trailing else slope
    )


def gelu_tanh(x: Bounded) -> Bounded:
    inner = x * math.sqrt(2 / math.pi) * (x * 0.044715 * x + 1)
    return x * 0.5 * (f.tanh(inner) + 1)


def selu(x: Bounded) -> Bounded:
    return f.select(x.array > 0, x, (f.exp(x) - 1) * 1.6732632423543772) * 1.0507009873554805


def softplus(x: Bounded, beta: PositiveFloat, threshold: float) -> Bounded:
    # Rounding decides the side of the threshold, so the product is settled first.
    linear = (x * beta).settled().array > threshold
    result = f.select(linear, x, x.lift(1) / beta * f.log(f.exp(x * beta) + 1))
    return result.breaking(x.array * beta - threshold)


def onnx_softplus(ox: Any, x: Any, beta: float, threshold: float) -> Any:
    ox.require(beta == 1 and threshold >= 20 and x.dtype != "float64")
    return ox.Softplus(x)


def modulo(name: str, floored: bool) -> Op:
    def onnx(ox: Any, x: Any, y: Any) -> Any:
        ox.require(not (floored and dtypes.is_float(x.dtype)))
        return ox.Mod(x, y, fmod=int(not floored))

    return arithmetic(name, lambda x, y: remainder(x, y, floored), onnx, draw_division)


def function(name: str, compute: Form, onnx: Form | None, within: Range | None = None) -> Op:
    return Op(name, FLOATS, unary(within), compute, onnx)


def rounding(name: str, numpy_name: str, onnx: Form | None) -> Op:
    def compute(x: Bounded) -> Bounded:
        return x.rounded(getattr(x.xp, numpy_name)) if x.is_float else x

    return Op(name, FLOATS + SIGNED, unary(), compute, onnx)


def arithmetic(
    name: str, compute: Form, onnx: Form | None, draw: Callable[[Draw], None] | None = None
) -> Op:
    return Op(name, NUMERIC, draw or binary(), compute, onnx, operands="TT")


def comparison(name: str, types: tuple[str, ...], onnx: Form) -> Op:
    def compute(x: Bounded, y: Bounded) -> Bounded:
        result = x.exactly(getattr(x.xp, name)(x.array, y.array))
        return result.breaking(x.array - y.array) if x.is_float else result

    return Op(name, types, binary(), compute, onnx, operands="TT")


def pairwise(name: str, types: tuple[str, ...], onnx: Form, ordered: bool = False) -> Op:
    """An exact operator on two operands that numpy has too."""
    compute = exact(lambda xp, x, y: getattr(xp, name)(x, y))
    within = (-100, 100) if types == BITS else None
    return Op(name, types, binary(within, within), compute, onnx, operands="TT", ordered=ordered)


def activation(name: str, compute: Form, onnx: Form, ordered: bool = False) -> Op:
    return Op(name, FLOATS, unary(), compute, onnx, nn(name), ordered=ordered)


ROWS = [
    Op("negative", FLOATS + SIGNED, unary(), operator.neg, node("Neg")),
    Op("abs", NUMERIC, unary(), absolute, node("Abs")),
    Op("square", NUMERIC, unary(), lambda x: x * x, lambda ox, x: ox.Mul(x, x)),
    Op("sign", NUMERIC, unary(), sign, node("Sign"), ordered=True),
    rounding("floor", "floor", node("Floor")),
    rounding("ceil", "ceil", node("Ceil")),
    rounding("round", "rint", node("Round")),
    rounding("trunc", "trunc", None),
    function("exp", f.exp, node("Exp")),
    function("log", f.log, node("Log"), POSITIVE),
    function("sqrt", f.sqrt, node("Sqrt"), (0, 9)),
    function("rsqrt", f.rsqrt, lambda ox, x: ox.Reciprocal(ox.Sqrt(x)), POSITIVE),
    function("sin", f.sin, node("Sin")),
    function("cos", f.cos, node("Cos")),
    function("tan", f.tan, node("Tan")),
    function("asin", f.ending_at_one("arcsin"), node("Asin"), (-1, 1)),
    function("acos", f.ending_at_one("arccos"), node("Acos"), (-1, 1)),
    function("atan", f.library("arctan"), node("Atan")),
    function("sinh", f.exponential("sinh"), node("Sinh")),
    function("cosh", f.exponential("cosh"), node("Cosh")),
    function("tanh", f.tanh, node("Tanh")),
    function("asinh", f.library("arcsinh"), node("Asinh")),
    function("acosh", f.ending_at_one("arccosh"), node("Acosh"), (1, 9)),
    function("atanh", f.ending_at_one("arctanh"), node("Atanh"), (-0.99, 0.99)),
    function("erf", f.erf, node("Erf")),
    function("sigmoid", f.sigmoid, node("Sigmoid")),
    function("isnan", exact(lambda xp, x: xp.isnan(x)), node("IsNaN")),
    function("isinf", exact(lambda xp, x: xp.isinf(x)), node("IsInf")),
    function(
        "isfinite",
        exact(lambda xp, x: xp.isfinite(x)),
        lambda ox, x: ox.Not(ox.Or(ox.IsNaN(x), ox.IsInf(x))),
    ),
    arithmetic("add", operator.add, node("Add")),
    arithmetic("subtract", operator.sub, node("Sub")),
    arithmetic("multiply", operator.mul, node("Mul")),
    arithmetic("divide", operator.truediv, node("Div"), draw_division),
    arithmetic("floor_divide", operator.floordiv, None, draw_division),
    modulo("mod", floored=False),
    modulo("floor_mod", floored=True),
    Op("power", FLOATS, draw_power, f.power, node("Pow"), operands="TT"),
    Op("atan2", FLOATS, binary(), f.atan2, operands="TT"),
    Op("log_add_exp", FLOATS, binary(), lambda x, y: f.log(f.exp(x) + f.exp(y)), operands="TT"),
    pairwise("maximum", NUMERIC, node("Max"), ordered=True),
    pairwise("minimum", NUMERIC, node("Min"), ordered=True),
    comparison("equal", ANY, node("Equal")),
    comparison("not_equal", ANY, lambda ox, x, y: ox.Not(ox.Equal(x, y))),
    comparison("less", NUMERIC, node("Less")),
    comparison("less_equal", NUMERIC, node("LessOrEqual")),
    comparison("greater", NUMERIC, node("Greater")),
    comparison("greater_equal", NUMERIC, node("GreaterOrEqual")),
    pairwise("logical_and", ("bool",), node("And")),
    pairwise("logical_or", ("bool",), node("Or")),
    pairwise("logical_xor", ("bool",), node("Xor")),
    Op("logical_not", ("bool",), unary(), exact(lambda xp, x: ~x), node("Not")),
    pairwise("bitwise_and", BITS, node("BitwiseAnd")),
    pairwise("bitwise_or", BITS, node("BitwiseOr")),
    pairwise("bitwise_xor", BITS, node("BitwiseXor")),
    Op("bitwise_not", BITS, unary((-100, 100)), exact(lambda xp, x: ~x), node("BitwiseNot")),
    Op(
        "left_shift",
        INTEGERS,
        draw_left_shift,
        lambda x, y: shift(x, y, left=True),
        node("BitShift", direction="LEFT"),
        operands="TT",
    ),
    Op(
        "right_shift",
        INTEGERS,
        draw_right_shift,
        lambda x, y: shift(x, y, left=False),
        node("BitShift", direction="RIGHT"),
        operands="TT",
    ),
    Op(
        "where",
        ANY,
        draw_where,
        exact(lambda xp, x, y, condition: xp.where(condition, x, y)),
        onnx=lambda ox, x, y, condition: ox.Where(condition, x, y),
        relax=lambda R, x, y, condition: R.where(condition, x, y),
        operands="TTB",
    ),
    Op(
        "clip",
        NUMERIC,
        draw_clip,
        clip,
        lambda ox, x, min, max: ox.Clip(x, ox.constant(min, x.dtype), ox.constant(max, x.dtype)),
        ordered=True,
    ),
    Op(
        "astype",
        CASTABLE,
        draw_cast,
        Bounded.astype,
        lambda ox, x, dtype: ox.cast(x, dtype),
        attrs={"dtype": Literal[CASTABLE]},
    ),
    Op(
        "relu",
        FLOATS + SIGNED,
        unary(),
        exact(lambda xp, x: xp.maximum(x, xp.zeros_like(x))),
        node("Relu"),
        nn("relu"),
        ordered=True,
    ),
    Op(
        "leakyrelu",
        FLOATS,
        unary(alpha=(0.01, 0.25, 2.0, -0.5, 0.0)),
        lambda x, alpha: f.select(x.array > 0, x, x * alpha),
        onnx_leakyrelu,
        nn("leakyrelu"),
        attrs={"alpha": float},
    ),
    Op("prelu", FLOATS, draw_prelu, prelu, onnx_prelu, nn("prelu"), "TT"),
    Op(
        "softplus",
        FLOATS,
        unary(beta=(1.0, 1.0, 0.5, 2.0), threshold=(20.0, 20.0, 1.5)),
        softplus,
        onnx_softplus,
        nn("softplus"),
    ),
    activation("gelu", lambda x: x * (f.erf(x * math.sqrt(0.5)) * 0.5 + 0.5), node("Gelu")),
    activation("gelu_tanh", gelu_tanh, node("Gelu", approximate="tanh")),
    activation("selu", selu, node("Selu"), ordered=True),
    activation("silu", lambda x: x * f.sigmoid(x), lambda ox, x: ox.Mul(x, ox.Sigmoid(x))),
]
