"""Operators that slide a window over one to three axes: convolutions and pools.

Meanings are written with the channels first, and `in_layout` moves them there and back.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, Literal

from pydantic import NonNegativeInt, PositiveInt

from generators.arithmetic import require
from generators.dtypes import FLOATS, Array, ArrayModule, limits
from generators.ops.draw import Draw, Shape
from generators.ops.error_bounds import Bounded, contract
from generators.ops.linear_algebra import OutType, draw_out_dtype, widened
from generators.ops.op import Attrs, Form, Op, annotated, nn

CONVOLVED = (*FLOATS, "int8", "int32")
Steps = list[PositiveInt]
# Before each axis, then after each.
Padding = list[NonNegativeInt]
# The longest image axis, by the number of them.
_EXTENTS = {1: 65, 2: 13, 3: 6}


def layouts(rank: int) -> tuple[str, str]:
    """Channels first, and channels last."""
    return f"NC{'DHW'[-rank:]}", f"N{'DHW'[-rank:]}C"


def draw_image(d: Draw, rank: int, layout: str) -> Shape:
    """Draws the first operand, and returns its shape with the channels first."""

    def suggest() -> list[int]:
        channels, image = d.extent(8), [d.extent(_EXTENTS[rank]) for _ in range(rank)]
        return [d.extent(2), *([channels, *image] if layout[1] == "C" else [*image, channels])]

    shape = d.tensor((rank + 2, rank + 2), most=8 * d.longest_loop, suggest=suggest)
    return shape if layout[1] == "C" else (shape[0], shape[-1], *shape[1:-1])


def draw_window(d: Draw, image: Shape, pooled: bool) -> tuple[list[int], Attrs]:
    """A kernel that fits the padded image. A pool's padding is narrower than its kernel."""
    kernel, dilation, before, after = [], [], [], []
    for extent in image:
        size, spacing = d.pick((1, 2, 2, 3, 3, 5)[: 7 - len(image)]), d.pick((1, 1, 1, 2))
        widest = size - 1 if pooled else 2
        pads = [d.between(0, widest) if d.chance(0.6) else 0] * 2
        pads[1] = d.between(0, widest) if d.chance(0.3) else pads[1]
        if (size - 1) * spacing >= extent + sum(pads):
            size, spacing, pads = min(max(extent, 1), size), 1, [0, 0]
        kernel.append(size)
        dilation.append(spacing)
        before.append(pads[0])
        after.append(pads[1])
    strides = [d.pick((1, 1, 2, 3)) for _ in image]
    return kernel, {"strides": strides, "padding": before + after, "dilation": dilation}


def draw_groups(d: Draw, channels: int) -> int:
    return (
        d.pick([n for n in range(1, channels + 1) if channels % n == 0] or [1]) if d.flag() else 1
    )


def in_layout(rank: int, compute: Form) -> Form:
    def moved(x: Bounded, *others: Bounded, layout: str, **attrs: Any) -> Bounded:
        require(x.rank == rank + 2, f"the operand needs {rank} image axes")
        if layout[1] == "C":
            return compute(x, *others, **attrs)  # type: ignore[no-any-return]
        result: Bounded = compute(x.moved(lambda a: x.xp.moveaxis(a, -1, 1)), *others, **attrs)
        return result.moved(lambda a: x.xp.moveaxis(a, 1, -1))

    return moved


def padded(xp: ArrayModule, x: Array, padding: Sequence[int], fill: Any = 0) -> Array:
    """The image axes padded, or cropped where the padding is negative."""
    rank = x.ndim - 2
    pairs = [(0, 0), (0, 0), *zip(padding[:rank], padding[rank:], strict=True)]
    result = xp.pad(x, [(max(a, 0), max(b, 0)) for a, b in pairs], constant_values=fill)
    return result[tuple(slice(-min(a, 0), b if b < 0 else None) for a, b in pairs)]


def taps(
    x: Array, kernel: Sequence[int], strides: Sequence[int], dilation: Sequence[int]
) -> Iterator[Array]:
    """For each place in the kernel, the element under it at each of the window's positions."""
    spans = [n - (k - 1) * gap for n, k, gap in zip(x.shape[2:], kernel, dilation, strict=True)]
    require(min(spans) > 0 and min(kernel) > 0, "the kernel does not fit")
    for place in product(*map(range, kernel)):
        axes = zip(place, dilation, spans, strides, strict=True)
        yield x[(..., *(slice(i * gap, i * gap + span, step) for i, gap, span, step in axes))]


def spread(xp: ArrayModule, x: Array, steps: Sequence[int]) -> Array:
    """The image axes with zeros between their elements."""
    require(min(x.shape[2:]), "there is nothing to spread")
    extents = [(n - 1) * step + 1 for n, step in zip(x.shape[2:], steps, strict=True)]
    result = xp.zeros([*x.shape[:2], *extents], x.dtype)
    result[(..., *(slice(None, None, step) for step in steps))] = x
    return result


def conv(
    x: Bounded,
    weight: Bounded,
    strides: Steps,
    padding: Padding,
    dilation: Steps,
    groups: PositiveInt,
    out_dtype: OutType,
) -> Bounded:
    xp, (filters, depth, *kernel) = x.xp, weight.shape
    require(x.shape[1] == depth * groups and filters % groups == 0, "the groups do not divide")

    def correlate(a: Array, w: Array) -> Array:
        columns = xp.stack(list(taps(padded(xp, a, padding), kernel, strides, dilation)), 2)
        batch, _, places, *image = columns.shape
        rows = w.reshape(groups, filters // groups, depth * places)
        sums = rows @ columns.reshape(batch, groups, depth * places, math.prod(image))
        return sums.reshape(batch, filters, *image)

    return contract(
        correlate, widened([x, weight], out_dtype), depth * math.prod(kernel), padded=True
    )


def conv_transpose(
    x: Bounded,
    weight: Bounded,
    strides: Steps,
    padding: Padding,
    output_padding: Padding,
    dilation: Steps,
    groups: PositiveInt,
    out_dtype: OutType,
) -> Bounded:
    """The convolution of the spread image with the spread kernel, reversed."""
    xp, rank, (channels, filters, *_) = x.xp, x.rank - 2, weight.shape
    require(all(a < b for a, b in zip(output_padding, strides, strict=True)), "too much padding")

    def reversed_kernel(w: Array) -> Array:
        w = xp.flip(spread(xp, w, dilation), tuple(range(2, 2 + rank)))
        grouped = w.reshape(groups, channels // groups, *w.shape[1:]).swapaxes(1, 2)
        return grouped.reshape(groups * filters, channels // groups, *w.shape[2:])

    weight = weight.moved(reversed_kernel)
    margins = zip(weight.shape[2:] * 2, padding, [0] * rank + output_padding, strict=True)
    around = [k - 1 - pad + extra for k, pad, extra in margins]
    spaced = x.moved(lambda a: spread(xp, a, strides))
    return conv(spaced, weight, [1] * rank, around, [1] * rank, groups, out_dtype)


def overhang(
    image: Shape, kernel: list[int], strides: list[int], padding: list[int], dilation: list[int]
) -> list[int]:
    """What `ceil_mode` adds after each axis: a last window, unless it starts in the padding."""
    extra, rank = [], len(image)
    for n, k, step, gap, before, after in zip(
        image, kernel, strides, dilation, padding[:rank], padding[rank:], strict=True
    ):
        room = before + n + after - (k - 1) * gap - 1
        require(room >= 0, "the kernel does not fit")
        extra.append(-room % step if room + -room % step < before + n else 0)
    return extra


def pool(
    x: Bounded,
    pool_size: Steps,
    strides: Steps,
    padding: Padding,
    dilation: Steps,
    ceil_mode: bool,
    count_include_pad: bool | None = None,
) -> Bounded:
    """The average if told how to count, else the greatest."""
    xp, rank = x.xp, x.rank - 2
    require(all(p < k for p, k in zip(padding, pool_size * 2, strict=True)), "too much padding")
    extra = overhang(x.shape[2:], pool_size, strides, padding, dilation)
    beyond = [0] * rank + [n * ceil_mode for n in extra]

    def windows(a: Array, within: Any, past: Any) -> Array:
        whole = padded(xp, padded(xp, a, padding, within), beyond, past)
        return xp.stack(list(taps(whole, pool_size, strides, dilation)))

    ones = xp.ones((1, 1, *x.shape[2:]))
    require(windows(ones, 0, 0).any(0).all(), "a window holds only padding")
    if count_include_pad is None:
        least = -math.inf if x.is_float else limits(x.dtype)[0]
        return x.exactly(windows(x.array, least, least).max(0))
    total = contract(lambda a: windows(a, 0, 0).sum(0), [x], math.prod(pool_size))
    return total / counted(x, windows(ones, int(count_include_pad), 0).sum(0))


def counted(x: Bounded, counts: Array) -> Bounded:
    """Whole numbers, converted to the dtype of `x`."""
    return x.exactly(counts.astype("int64")).astype(x.dtype)


def adaptive_pool(x: Bounded, output_size: list[int]) -> Bounded:
    xp = x.xp
    require(min(x.shape[2:]), "the average of nothing")
    bins = [
        [(i * n // size, -(-(i + 1) * n // size)) for i in range(size)]
        for n, size in zip(x.shape[2:], output_size, strict=True)
    ]

    def sums(a: Array) -> Array:
        for axis, ranges in enumerate(bins, 2):
            a = xp.stack([a.take(xp.arange(*span), axis).sum(axis) for span in ranges], axis)
        return a

    counts = sums(xp.ones((1, 1, *x.shape[2:])))
    return contract(sums, [x], int(counts.max())) / counted(x, counts)


def onnx_window(
    ox: Any, layout: str, strides: list[int], padding: list[int], dilation: list[int]
) -> Attrs:
    ox.require(layout[1] == "C")
    return {
        "strides": strides,
        "pads": padding,
        "dilations": dilation if max(dilation) > 1 else None,
    }


def convolution(rank: int, transposed: bool) -> Op:
    name = f"conv{rank}d{'_transpose' * transposed}"
    # TVM lowers transposed convolutions with the channels first only.
    choices = layouts(rank)[: 1 if transposed else 2]
    meaning: Form = conv_transpose if transposed else conv

    def draw(d: Draw) -> Attrs:
        layout = choices[-1] if d.chance(0.3) else choices[0]
        _, channels, *image = draw_image(d, rank, layout)
        groups = draw_groups(d, channels)
        kernel, attrs = draw_window(d, tuple(image), pooled=transposed)
        require(channels // groups * math.prod(kernel) <= d.longest_loop, "the sum is too long")
        filters = d.extent(6 if groups == 1 else 2)
        if transposed:
            attrs["output_padding"] = [d.between(0, step - 1) for step in attrs["strides"]]
            d.operand([channels, filters, *kernel])
        elif layout[1] == "C":
            d.operand([filters * groups, channels // groups, *kernel])
        else:
            d.operand([*kernel, channels // groups, filters * groups])
        return {**attrs, "groups": groups, "layout": layout, "out_dtype": draw_out_dtype(d)}

    def compute(x: Bounded, weight: Bounded, layout: str, **attrs: Any) -> Any:
        require(weight.rank == rank + 2, f"the kernel needs {rank} image axes")
        if layout[1] != "C":
            weight = weight.moved(lambda w: x.xp.moveaxis(w, (-1, -2), (0, 1)))
        return in_layout(rank, meaning)(x, weight, layout=layout, **attrs)

    def relax(R: Any, x: Any, weight: Any, layout: str, **attrs: Any) -> Any:
        if layout[1] != "C":
            attrs |= {"data_layout": layout, "kernel_layout": f"{layout[1:-1]}IO"}
        return nn(name)(R, x, weight, **attrs)

    def onnx(ox: Any, x: Any, weight: Any, groups: int, out_dtype: str | None, **attrs: Any) -> Any:
        ox.require(not out_dtype)
        extra = {"output_padding": attrs.pop("output_padding", None), "group": groups}
        return (ox.ConvTranspose if transposed else ox.Conv)(
            x, weight, **onnx_window(ox, **attrs), **extra
        )

    attrs = annotated(meaning) | {"layout": Literal[choices]}
    return Op(name, CONVOLVED, draw, compute, onnx, relax, "TT", attrs, symbols="derived")


def pooling(rank: int, average: bool) -> Op:
    name = f"{'avg' if average else 'max'}_pool{rank}d"

    def draw(d: Draw) -> Attrs:
        layout = layouts(rank)[d.chance(0.3)]
        kernel, attrs = draw_window(d, draw_image(d, rank, layout)[2:], pooled=True)
        attrs |= {"count_include_pad": d.flag()} if average else {}
        return {"pool_size": kernel, **attrs, "ceil_mode": d.chance(0.35), "layout": layout}

    def onnx(ox: Any, x: Any, pool_size: list[int], ceil_mode: bool, **attrs: Any) -> Any:
        # Until opset 22 the text kept a last window that starts in the padding.
        ends = zip(attrs["strides"], attrs["padding"][rank:], pool_size, strict=True)
        ox.require(not ceil_mode or ox.opset >= 22 or all(s + p <= k for s, p, k in ends))
        extra = {"count_include_pad": attrs.pop("count_include_pad", None), "ceil_mode": ceil_mode}
        op = ox.AveragePool if average else ox.MaxPool
        return op(x, kernel_shape=pool_size, **onnx_window(ox, **attrs), **extra)

    attrs = annotated(pool) | {"layout": Literal[layouts(rank)], "count_include_pad": bool}
    if not average:
        del attrs["count_include_pad"]
    types = FLOATS if average else (*FLOATS, "int8", "uint8", "int32")
    compute = in_layout(rank, pool)
    return Op(name, types, draw, compute, onnx, nn(name), "T", attrs, not average, "derived")


def adaptive_pooling(rank: int) -> Op:
    name = f"adaptive_avg_pool{rank}d"

    def draw(d: Draw) -> Attrs:
        layout = layouts(rank)[d.chance(0.3)]
        image = draw_image(d, rank, layout)[2:]
        require(math.prod(image) <= d.longest_loop, "the sum is too long")
        uneven = [d.between(1, min(n + 1, 7)) for n in image]
        even = [math.gcd(n, size) for n, size in zip(image, uneven, strict=True)]
        size = d.pick(([1] * rank, even, uneven))
        return {"output_size": size, "layout": layout}

    def onnx(ox: Any, x: Any, output_size: list[int], layout: str) -> Any:
        ox.require(max(output_size) == 1 and layout[1] == "C")
        return ox.GlobalAveragePool(x)

    attrs = {"output_size": Steps, "layout": Literal[layouts(rank)]}
    return Op(name, FLOATS, draw, in_layout(rank, adaptive_pool), onnx, nn(name), attrs=attrs)


ROWS = [
    row
    for rank in (1, 2, 3)
    for row in (
        convolution(rank, transposed=False),
        convolution(rank, transposed=True),
        pooling(rank, average=False),
        pooling(rank, average=True),
        adaptive_pooling(rank),
    )
]
