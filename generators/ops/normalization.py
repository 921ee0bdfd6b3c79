"""Softmax and the norms."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Annotated, Any

from pydantic import Field, PositiveFloat, PositiveInt

from generators.arithmetic import require
from generators.dtypes import FLOATS, unit_roundoff
from generators.ops import functions as f
from generators.ops.draw import Draw, Shape
from generators.ops.error_bounds import Bounded
from generators.ops.op import Attrs, Op, nn, normal_axes, normal_axis

EPSILONS = (1e-5, 1e-5, 1e-3, 0.25)
# Those that TVM says it lowers.
NORMED = ("float16", "float32")


def draw_softmax(d: Draw) -> Attrs:
    shape = d.tensor((1, 4))
    return {"axis": -1 if d.chance(0.3) and shape[-1] <= d.longest_loop else d.axis(shape, True)}


def draw_trailing(d: Draw, parameters: int) -> Attrs:
    count, batched = d.pick((1, 1, 1, 2, 3)), d.chance(0.9)
    shape = d.tensor((count + batched, count + 2 * batched), most=8 * d.longest_loop)
    axes = [d.signed(i, len(shape)) for i in range(len(shape) - count, len(shape))]
    axes = sorted(d.axes(shape), key=lambda axis: axis % len(shape)) if d.chance(0.15) else axes
    require(math.prod(shape[axis] for axis in axes) <= d.longest_loop, "the sum is too long")
    for _ in range(parameters):
        d.operand([shape[axis] for axis in axes])
    return {"axes": axes, "epsilon": d.pick(EPSILONS)}


def draw_affine(d: Draw) -> Attrs:
    return {"center": d.chance(0.95), "scale": d.chance(0.95)}


def draw_channelwise(d: Draw) -> tuple[Shape, Attrs]:
    shape = d.tensor((3, 5), most=4 * d.longest_loop)
    require(math.prod(shape[1:]) <= 2 * d.longest_loop, "the sum is too long")
    channel = len(shape) - 1 if d.chance(0.25) else 1
    d.operand([shape[channel]])
    d.operand([shape[channel]])
    axes = [d.signed(i, len(shape)) for i in range(1, len(shape)) if i != channel]
    attrs = {"channel_axis": d.signed(channel, len(shape)), "axes": axes}
    return shape, {**attrs, "epsilon": d.pick(EPSILONS), **draw_affine(d)}


def draw_group_norm(d: Draw) -> Attrs:
    shape, attrs = draw_channelwise(d)
    channels = shape[attrs["channel_axis"]]
    return {"num_groups": d.pick([n for n in range(1, 9) if channels % n == 0]), **attrs}


def draw_batch_norm(d: Draw) -> Attrs:
    shape = d.tensor((2, 4), most=2 * d.longest_loop)
    axis = d.pick((1, d.axis(shape)))
    for within in (None, None, None, (0.25, 8)):
        d.operand([shape[axis]], within)
    attrs = {"axis": axis, "epsilon": d.pick(EPSILONS), "center": d.chance(0.8)}
    return {
        **attrs,
        "scale": d.chance(0.8),
        "momentum": d.pick((0.1, 0.5)),
        "training": d.chance(0.3),
    }


def log_softmax(x: Bounded, axis: int) -> Bounded:
    shifted = f.below_greatest(x, normal_axis(axis, x.rank))
    return shifted - f.log(f.exp(shifted).sum([axis], keepdims=True))


def aligned(parameter: Bounded, x: Bounded, axes: Sequence[int]) -> Bounded:
    """A parameter with one element for each position on these axes, made to broadcast."""
    require(list(axes) == sorted(axes), "the axes are out of order")
    require(parameter.shape == tuple(x.shape[axis] for axis in axes), "a parameter does not fit")
    shape = [n if i in axes else 1 for i, n in enumerate(x.shape)]
    return parameter.astype(x.dtype).reshape(shape)


def affine(
    x: Bounded, gamma: Bounded, beta: Bounded, axes: Sequence[int], center: bool, scale: bool
) -> Bounded:
    gamma, beta = aligned(gamma, x, axes), aligned(beta, x, axes)
    x = x * gamma if scale else x
    return x + beta if center else x


def centered(x: Bounded, mean: Bounded) -> Bounded:
    """`x - mean`, allowing for a norm that scales the two apart and subtracts last."""
    ideal, ulps = x.array - mean.array, 4 * unit_roundoff(x.dtype)
    return x.step(ideal, lambda: mean.error + ulps * (abs(x.array) + abs(mean.array)))


def standardized(x: Bounded, axes: Sequence[int], epsilon: float, one_pass: bool) -> Bounded:
    """The statistics are taken in float32, and the rest in the dtype of `x`."""
    wide = x.astype("float32")
    mean = wide.mean(axes, keepdims=True)
    deviation = centered(wide, mean)
    variance = (deviation * deviation).mean(axes, keepdims=True)
    if one_pass:
        # The same number, with the error of cancelling the mean's square as well.
        other = (wide * wide).mean(axes, keepdims=True) - mean * mean
        first = variance
        variance = Bounded(x.arithmetic, first.array, "float32", lambda: first.error + other.error)
    epsilon_term = x.lift(epsilon).astype("float32")
    return (deviation * f.rsqrt(variance + epsilon_term)).astype(x.dtype)


def layer_norm(
    x: Bounded,
    gamma: Bounded,
    beta: Bounded,
    axes: list[int],
    epsilon: PositiveFloat,
    center: bool,
    scale: bool,
) -> Bounded:
    over = normal_axes(axes, x.rank)
    return affine(standardized(x, over, epsilon, False), gamma, beta, over, center, scale)


def group_norm(
    x: Bounded,
    gamma: Bounded,
    beta: Bounded,
    channel_axis: int,
    axes: list[int],
    epsilon: float,
    num_groups: int | None = None,
    **switches: bool,
) -> Bounded:
    """With no number of groups each channel is one, which is an instance norm."""
    channel, over = normal_axis(channel_axis, x.rank), normal_axes(axes, x.rank)
    require(channel not in over, "the channels are among the axes")
    groups = num_groups or x.shape[channel]
    split = [groups, x.shape[channel] // groups if num_groups else 1]
    grouped = x.reshape([*x.shape[:channel], *split, *x.shape[channel + 1 :]])
    within = [channel + 1, *(axis + (axis > channel) for axis in over)]
    normal = standardized(grouped, within, epsilon, True).reshape(x.shape)
    return affine(normal, gamma, beta, [channel], **switches)


def rms_norm(x: Bounded, weight: Bounded, axes: list[int], epsilon: PositiveFloat) -> Bounded:
    over, wide = normal_axes(axes, x.rank), x.astype("float32")
    inverse = f.rsqrt((wide * wide).mean(over, keepdims=True) + epsilon)
    return (wide * inverse).astype(x.dtype) * aligned(weight, x, over)


def batch_norm(
    x: Bounded,
    gamma: Bounded,
    beta: Bounded,
    mean: Bounded,
    variance: Bounded,
    axis: int,
    epsilon: PositiveFloat,
    momentum: Annotated[float, Field(ge=0, le=1)],
    training: bool,
    center: bool,
    scale: bool,
) -> Bounded:
    channel = [normal_axis(axis, x.rank)]
    require(x.rank > 1, "there is no batch")
    mean, variance = aligned(mean, x, channel), aligned(variance, x, channel)
    if training:
        others = [i for i in range(x.rank) if i not in channel]
        mean = x.mean(others, keepdims=True)
        variance = ((x - mean) * (x - mean)).mean(others, keepdims=True)
    normal = centered(x, mean) / f.sqrt(variance + epsilon)
    return affine(normal, gamma, beta, channel, center, scale)


def onnx_softmax(op_type: str, ox: Any, x: Any, axis: int) -> Any:
    # Before opset 13 the axes from `axis` on were taken as one.
    ox.require(ox.opset >= 13 or axis % x.rank == x.rank - 1)
    return getattr(ox, op_type)(x, axis=axis)


def onnx_trailing(
    op_type: str, ox: Any, x: Any, *parameters: Any, axes: list[int], epsilon: float, **on: bool
) -> Any:
    ox.require(all(on.values()) and axes[0] % x.rank == x.rank - len(axes))
    return getattr(ox, op_type)(x, *parameters, axis=axes[0], epsilon=epsilon)


def onnx_channelwise(
    ox: Any,
    x: Any,
    *parameters: Any,
    channel_axis: int,
    axes: list[int],
    epsilon: float,
    num_groups: int | None = None,
    **on: bool,
) -> Any:
    ox.require(all(on.values()) and channel_axis % x.rank == 1)
    ox.require(sorted(axis % x.rank for axis in axes) == list(range(2, x.rank)))
    if num_groups is None:
        return ox.InstanceNormalization(x, *parameters, epsilon=epsilon)
    # Before opset 21 there was a parameter for each group, not for each channel.
    ox.require(ox.opset >= 21)
    return ox.GroupNormalization(x, *parameters, epsilon=epsilon, num_groups=num_groups)


def onnx_batch_norm(ox: Any, x: Any, *parameters: Any, axis: int, epsilon: float, **on: Any) -> Any:
    ox.require(on["center"] and on["scale"] and not on["training"] and axis % x.rank == 1)
    return ox.BatchNormalization(x, *parameters, epsilon=epsilon)


_AFFINE = {"epsilon": PositiveFloat, "center": bool, "scale": bool}
_CHANNELWISE = {"channel_axis": int, "axes": list[int], **_AFFINE}

ROWS = [
    Op(
        "softmax",
        FLOATS,
        draw_softmax,
        lambda x, axis: f.softmax(x, normal_axis(axis, x.rank)),
        partial(onnx_softmax, "Softmax"),
        nn("softmax"),
        attrs={"axis": int},
    ),
    Op(
        "log_softmax",
        FLOATS,
        draw_softmax,
        log_softmax,
        partial(onnx_softmax, "LogSoftmax"),
        nn("log_softmax"),
    ),
    Op(
        "layer_norm",
        NORMED,
        lambda d: {**draw_trailing(d, 2), **draw_affine(d)},
        layer_norm,
        partial(onnx_trailing, "LayerNormalization"),
        nn("layer_norm"),
        operands="TTT",
    ),
    Op(
        "rms_norm",
        FLOATS,
        lambda d: draw_trailing(d, 1),
        rms_norm,
        partial(onnx_trailing, "RMSNormalization"),
        nn("rms_norm"),
        operands="TT",
    ),
    Op(
        "group_norm",
        NORMED,
        draw_group_norm,
        group_norm,
        onnx_channelwise,
        nn("group_norm"),
        operands="TTT",
        attrs={"num_groups": PositiveInt, **_CHANNELWISE},
    ),
    Op(
        "instance_norm",
        NORMED,
        lambda d: draw_channelwise(d)[1],
        group_norm,
        onnx_channelwise,
        nn("instance_norm"),
        operands="TTT",
        attrs=_CHANNELWISE,
    ),
    Op(
        "batch_norm",
        FLOATS,
        draw_batch_norm,
        batch_norm,
        onnx_batch_norm,
        lambda R, *operands, **attrs: R.nn.batch_norm(*operands, **attrs)[0],
        operands="TTTTT",
    ),
]
