"""Operators that rearrange, cut, join, pad or fill tensors."""

import math
from itertools import pairwise
from typing import Any, Literal

from pydantic import NonNegativeInt, PositiveInt

from generators.arithmetic import require
from generators.dtypes import FLOATS, NUMERIC, UNSIGNED, Array, ArrayModule
from generators.ops import functions as f
from generators.ops.draw import MAX_RANK, Draw
from generators.ops.error_bounds import Bounded
from generators.ops.op import ANY, Attrs, Form, Op, exact, nn, node, normal_axes, normal_axis, unary

PadMode = Literal["constant", "reflect", "replicate", "circular"]
# Each mode's name in numpy and in ONNX.
PAD_MODES = {"constant": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}
# What exporters write for a slice that runs to the end.
_FAR = 2**63 - 1


def draw_reshape(d: Draw) -> Attrs:
    before = d.tensor()
    kept = list(before[: d.between(0, min(len(before), 2))])
    left, shape = math.prod(before[len(kept) :]), kept
    for _ in range(d.between(0, MAX_RANK - 2 - len(kept))):
        shape.append(d.pick([n for n in range(1, 33) if left % n == 0]))
        left //= shape[-1]
    shape += [left] if left != 1 or d.flag() else []
    if shape and d.flag():
        shape[d.pick((0, 0, d.between(0, len(shape) - 1)))] = -1
    return {"shape": shape}


def draw_permute(d: Draw) -> Attrs:
    rank = len(d.tensor(d.pick(((0, MAX_RANK), (2, 3)))))
    axes = [d.signed(axis, rank) for axis in d.shuffled(range(rank))]
    return {"axes": axes if rank and d.chance(0.8) else None}


def draw_expand(d: Draw) -> Attrs:
    count = d.between(1, 2)
    rank = len(d.tensor((0, MAX_RANK - count))) + count
    return {"axis": [d.signed(axis, rank) for axis in d.shuffled(range(rank))[:count]]}


def draw_squeeze(d: Draw) -> Attrs:
    shape = d.tensor(suggest=lambda: d.shuffled([1, d.extent(9), d.extent(9)][: d.between(1, 3)]))
    units = [d.signed(i, len(shape)) for i, n in enumerate(shape) if n == 1 and d.chance(0.8)]
    return {"axis": units or None}


def draw_broadcast(d: Draw) -> Attrs:
    shape = [d.extent(6) if n == 1 else n for n in d.tensor((0, MAX_RANK - 1))]
    return {"shape": [d.extent(6), *shape] if d.chance(0.6) else shape}


def draw_concat(d: Draw) -> Attrs:
    shape = list(d.tensor((1, MAX_RANK)))
    axis = d.axis(tuple(shape))
    for _ in range(d.pick((1, 1, 2, 3, 0))):
        shape[axis] = d.pick((shape[axis], d.extent(7)))
        d.operand(shape)
    return {"axis": axis}


def draw_stack(d: Draw) -> Attrs:
    shape = d.tensor((0, MAX_RANK - 1))
    for _ in range(d.pick((1, 1, 2, 0))):
        d.operand(shape)
    return {"axis": d.axis((*shape, 1))}


def draw_split(d: Draw) -> Attrs:
    shape = d.tensor((1, MAX_RANK))
    axis = d.axis(shape)
    if d.flag():
        return {"indices_or_sections": d.between(2, max(min(shape[axis], 4), 2)), "axis": axis}
    # An extent of 0 is drawn only where empty tensors are wanted.
    margin = min(d.extent(1), shape[axis])
    cuts = {d.between(margin, shape[axis] - margin) for _ in range(d.between(1, 3))}
    return {"indices_or_sections": sorted(cuts), "axis": axis}


def draw_tile(d: Draw) -> Attrs:
    rank = len(d.tensor((0, 4)))
    return {"repeats": [d.pick((1, 2, 2, 3)) for _ in range(d.between(1, rank + 1))]}


def draw_repeat(d: Draw) -> Attrs:
    shape = d.tensor()
    return {"repeats": d.between(1, 3), "axis": d.axis(shape) if shape and d.chance(0.8) else None}


def draw_diagonal(d: Draw, ranks: tuple[int, int] = (2, 4)) -> Attrs:
    d.tensor(ranks)
    return {"k": d.between(-3, 3)}


def draw_range(d: Draw, extent: int) -> tuple[int, int, int]:
    """The start, stop and step of a slice, counted from either end or far past it."""
    step = d.pick((1, 1, 1, 2, 3, -1, -1, -2))
    first = d.between(0, max(extent - 1, 0))
    last = d.between(first, max(extent - 1, 0))
    start, stop = (first, last + 1) if step > 0 else (last, first - 1)
    if not d.extent(1):
        start, stop = stop if 0 <= stop < extent else start, start
    if 0 <= stop < extent:
        return d.signed(start, extent), d.signed(stop, extent), step
    beyond = d.pick((extent, extent + 3, _FAR))
    return d.signed(start, extent), beyond if step > 0 else -beyond - 1, step


def draw_slice(d: Draw) -> Attrs:
    shape = d.tensor((1, MAX_RANK))
    axes = [d.signed(i, len(shape)) for i in d.shuffled(range(len(shape)))[: d.between(1, 3)]]
    begin, end, strides = map(list, zip(*(draw_range(d, shape[i]) for i in axes), strict=True))
    return {"axes": axes, "begin": begin, "end": end, "strides": strides}


def draw_pad(d: Draw) -> Attrs:
    shape, mode = d.tensor((1, 4)), d.pick(("constant", *PAD_MODES))
    widths = [
        d.between(0, max(min(widest_pad(n, mode), 3), 0)) if d.chance(0.6) else 0
        for n in shape
        for _ in ("before", "after")
    ]
    values = (0.0, 1.0, 3.0, *([-2.0] * (d.dtype not in UNSIGNED)), *([0.3] * (d.dtype in FLOATS)))
    value = d.pick(values) if mode == "constant" else 0.0
    return {"pad_width": widths, "pad_mode": mode, "pad_value": value}


def draw_pixel_shuffle(d: Draw) -> Attrs:
    factor = d.between(1, 3)
    suggest = lambda: [d.extent(2), d.extent(3) * factor**2, d.extent(6), d.extent(6)]  # noqa: E731
    d.tensor((3, 5), suggest=suggest)
    return {"upscale_factor": factor}


def draw_meshgrid(d: Draw) -> Attrs:
    d.tensor((1, 1), most=64)
    for _ in range(d.between(1, 2)):
        d.operand([d.extent(7)])
    return {"indexing": d.pick(("ij", "xy"))}


def reshape(xp: ArrayModule, x: Array, shape: list[int]) -> Array:
    # Relax reads a 0 as "the operand's extent on this axis".
    require(all(n >= -1 and (n or x.shape[i] == 0) for i, n in enumerate(shape)), "no such extent")
    return x.reshape(shape)


def broadcast_to(xp: ArrayModule, x: Array, shape: list[NonNegativeInt]) -> Array:
    return xp.broadcast_to(x, tuple(shape))


def split(
    xp: ArrayModule, x: Array, indices_or_sections: PositiveInt | list[int], axis: int
) -> Array:
    return xp.split(x, split_points(x.shape[axis], indices_or_sections)[1:-1], axis)


def split_points(extent: int, parts: int | list[int]) -> list[int]:
    """Where each part starts, and the end. Of even sections the last is the shorter."""
    if isinstance(parts, int):
        size = -(-extent // parts)
        require(not extent or size * (parts - 1) < extent, "a section would be empty")
        parts = [size * i for i in range(1, parts)]
    points = [0, *parts, extent]
    require(parts and points == sorted(points), "the cuts are out of order")
    return points


def strided_slice(
    xp: ArrayModule, x: Array, axes: list[int], begin: list[int], end: list[int], strides: list[int]
) -> Array:
    index = [slice(None)] * x.ndim
    for axis, *limits in zip(normal_axes(axes, x.ndim), begin, end, strides, strict=True):
        index[axis] = slice(*limits)
    return x[tuple(index)]


def widest_pad(extent: int, mode: str) -> int:
    return {"reflect": extent - 1, "circular": extent, "replicate": extent and _FAR}.get(mode, _FAR)


def pad(
    x: Bounded, pad_width: list[NonNegativeInt], pad_mode: PadMode, pad_value: float
) -> Bounded:
    xp, widths = x.xp, list(zip(pad_width[::2], pad_width[1::2], strict=True))
    for extent, pair in zip(x.shape, widths, strict=True):
        require(max(pair) <= max(widest_pad(extent, pad_mode), 0), "the padding is too wide")
    require(x.rank, "a scalar cannot be padded")
    if pad_mode != "constant":
        return x.exactly(xp.pad(x.array, widths, PAD_MODES[pad_mode]))
    inside, padded = xp.pad(xp.ones(x.shape, bool), widths), x.exactly(xp.pad(x.array, widths))
    return f.select(inside, padded, x.lift(pad_value))


def pixel_shuffle(xp: ArrayModule, x: Array, upscale_factor: PositiveInt) -> Array:
    (*batch, channels, height, width), r = x.shape, upscale_factor
    require(channels % r**2 == 0, "the channels do not divide")
    blocks = x.reshape(math.prod(batch), channels // r**2, r, r, height, width)
    return blocks.transpose(0, 1, 4, 2, 5, 3).reshape(
        *batch, channels // r**2, height * r, width * r
    )


def meshgrid(xp: ArrayModule, *vectors: Array, indexing: Literal["ij", "xy"]) -> Array:
    require(all(vector.ndim == 1 for vector in vectors), "meshgrid takes vectors")
    return xp.meshgrid(*vectors, indexing=indexing)


def onnx_split(ox: Any, x: Any, indices_or_sections: int | list[int], axis: int) -> Any:
    if isinstance(indices_or_sections, int) and ox.opset >= 18:
        return ox.Split(x, axis=axis, num_outputs=indices_or_sections, outputs=indices_or_sections)
    sizes = [b - a for a, b in pairwise(split_points(x.shape[axis], indices_or_sections))]
    return ox.Split(x, split=sizes, axis=axis, outputs=len(sizes))


def onnx_slice(
    ox: Any, x: Any, axes: list[int], begin: list[int], end: list[int], strides: list[int]
) -> Any:
    # Going backwards from before the start, ONNX takes the first element and Relax takes none.
    starts = zip(axes, begin, strides, strict=True)
    ox.require(all(step > 0 or start >= 0 or start >= -x.shape[i] for i, start, step in starts))
    return ox.Slice(x, starts=begin, ends=end, axes=axes, steps=strides)


def onnx_tile(ox: Any, x: Any, repeats: list[int]) -> Any:
    ox.require(len(repeats) <= x.rank)
    return ox.Tile(x, repeats=[1] * (x.rank - len(repeats)) + repeats)


def onnx_pad(ox: Any, x: Any, pad_width: list[int], pad_mode: str, pad_value: float) -> Any:
    ox.require(pad_mode != "circular" or ox.opset >= 19)
    value = ox.constant(pad_value, x.dtype) if pad_value else None
    pads = pad_width[::2] + pad_width[1::2]
    return ox.Pad(x, pads=pads, constant_value=value, mode=PAD_MODES[pad_mode])


def onnx_pixel_shuffle(ox: Any, x: Any, upscale_factor: int) -> Any:
    ox.require(x.rank == 4)
    return ox.DepthToSpace(x, blocksize=upscale_factor, mode="CRD")


def listed(name: str) -> Form:
    return lambda R, *operands, **attrs: getattr(R, name)(list(operands), **attrs)


def triangle(name: str) -> Op:
    def compute(xp: ArrayModule, x: Array, k: int) -> Array:
        require(x.ndim >= 2, f"{name} takes matrices")
        return getattr(xp, name)(x, k)

    return Op(name, ANY, draw_diagonal, exact(compute), node("Trilu", upper=name == "triu"))


def filled(name: str, value: int) -> Op:
    return Op(
        name,
        ANY,
        unary(),
        exact(lambda xp, x: xp.full_like(x, value)),
        lambda ox, x: ox.Expand(ox.constant(value, x.dtype), ox.Shape(x)),
    )


ROWS = [
    Op("reshape", ANY, draw_reshape, exact(reshape), node("Reshape"), symbols="derived"),
    Op(
        "flatten",
        ANY,
        unary(),
        exact(lambda xp, x: x.ravel()),
        node("Reshape", shape=[-1]),
        symbols="derived",
    ),
    Op(
        "batch_flatten",
        ANY,
        lambda d: {} if d.tensor((2, MAX_RANK)) else None,
        exact(lambda xp, x: x.reshape(x.shape[0], x.shape[1] * math.prod(x.shape[2:]))),
        node("Flatten"),
        nn("batch_flatten"),
        symbols="derived",
    ),
    Op(
        "permute_dims",
        ANY,
        draw_permute,
        exact(lambda xp, x, axes: xp.transpose(x, axes)),
        lambda ox, x, axes: ox.Transpose(
            x, perm=[axis % x.rank for axis in axes] if axes else None
        ),
        attrs={"axes": list[int] | None},
    ),
    Op(
        "expand_dims",
        ANY,
        draw_expand,
        exact(lambda xp, x, axis: xp.expand_dims(x, normal_axes(axis, x.ndim + len(axis)))),
        lambda ox, x, axis: ox.Unsqueeze(x, axes=axis),
        attrs={"axis": list[int]},
    ),
    Op(
        "squeeze",
        ANY,
        draw_squeeze,
        exact(lambda xp, x, axis: x.squeeze(None if axis is None else normal_axes(axis, x.ndim))),
        lambda ox, x, axis: ox.Squeeze(x, axes=axis),
        attrs={"axis": list[int] | None},
        symbols="refused",
    ),
    Op("broadcast_to", ANY, draw_broadcast, exact(broadcast_to), node("Expand"), symbols="refused"),
    Op(
        "concat",
        ANY,
        draw_concat,
        exact(lambda xp, *parts, axis: xp.concatenate(parts, axis)),
        node("Concat"),
        listed("concat"),
        operands="T+",
        attrs={"axis": int},
        symbols="derived",
    ),
    Op(
        "stack",
        ANY,
        draw_stack,
        exact(lambda xp, *parts, axis: xp.stack(parts, axis)),
        lambda ox, *parts, axis: ox.Concat(
            *(ox.Unsqueeze(x, axes=[axis]) for x in parts), axis=axis
        ),
        listed("stack"),
        operands="T+",
        attrs={"axis": int},
    ),
    Op("split", ANY, draw_split, exact(split), onnx_split, symbols="derived"),
    Op(
        "flip",
        ANY,
        lambda d: {"axis": d.axis(d.tensor((1, MAX_RANK)))},
        exact(lambda xp, x, axis: xp.flip(x, normal_axis(axis, x.ndim))),
        lambda ox, x, axis: ox.Slice(x, starts=[-1], ends=[-_FAR - 1], axes=[axis], steps=[-1]),
        attrs={"axis": int},
    ),
    Op(
        "tile",
        ANY,
        draw_tile,
        exact(lambda xp, x, repeats: xp.tile(x, repeats)),
        onnx_tile,
        attrs={"repeats": list[PositiveInt]},
        symbols="derived",
    ),
    Op(
        "repeat",
        ANY,
        draw_repeat,
        exact(
            lambda xp, x, repeats, axis: xp.repeat(x, repeats, axis and normal_axis(axis, x.ndim))
        ),
        attrs={"repeats": PositiveInt, "axis": int | None},
        symbols="derived",
    ),
    triangle("tril"),
    triangle("triu"),
    Op("strided_slice", ANY, draw_slice, exact(strided_slice), onnx_slice, symbols="derived"),
    Op("pad", NUMERIC, draw_pad, pad, onnx_pad, nn("pad"), symbols="derived"),
    Op(
        "pixel_shuffle",
        ANY,
        draw_pixel_shuffle,
        exact(pixel_shuffle),
        onnx_pixel_shuffle,
        nn("pixel_shuffle"),
        symbols="derived",
    ),
    Op("meshgrid", ANY, draw_meshgrid, exact(meshgrid), relax=listed("meshgrid"), operands="TT+"),
    filled("zeros_like", 0),
    filled("ones_like", 1),
    Op(
        "eye_like",
        NUMERIC,
        lambda d: draw_diagonal(d, ranks=(2, 2)),
        exact(
            lambda xp, x, k: xp.eye(*x.shape, k=k, dtype=x.dtype).reshape(x.shape[0], x.shape[1])
        ),
        node("EyeLike"),
        attrs={"k": int},
    ),
]
