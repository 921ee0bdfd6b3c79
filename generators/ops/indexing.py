"""Operators that read or write at positions given by another tensor."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, Literal

import numpy as np
from pydantic import NonNegativeInt, PositiveInt

from generators.arithmetic import require
from generators.dtypes import NUMERIC, Array, ArrayModule
from generators.ops import functions as f
from generators.ops.draw import Draw, Shape
from generators.ops.error_bounds import Bounded, contract, product
from generators.ops.expression import Expression
from generators.ops.op import ANY, Attrs, Op, exact, normal_axis

Reduction = Literal["update", "add", "mul", "min", "max"]
REDUCTIONS = ("update", "update", "add", "add", "mul", "min", "max")
# Some operators take negative indices in ONNX but not in Relax. Their rows have an attribute
# `wrap`, the extents that such indices count back from, and the Relax form wraps them first.
Wrap = list[PositiveInt] | None
_MERGES = {"add": "add", "mul": "multiply", "min": "minimum", "max": "maximum"}
_ONNX_REDUCTIONS_SINCE = {"update": 0, "add": 16, "mul": 16, "min": 18, "max": 18}


def index_shape(d: Draw, ranks: tuple[int, int] = (0, 2)) -> list[int]:
    return [d.extent(7) for _ in range(d.between(*ranks))]


def draw_take(d: Draw) -> Attrs:
    shape, mode = d.tensor((1, 4)), d.pick(("fast", "fast", "wrap", "wrap", "clip"))
    axis = None if len(shape) == 1 and d.chance(0.3) else d.axis(shape)
    n = shape[axis or 0]
    within = (0, n - 1) if mode == "fast" else d.pick(((-n, n - 1), (-2 * n - 1, 2 * n + 1)))
    d.operand(index_shape(d), within, dtype=d.index_dtype())
    return {"axis": axis, "mode": mode}


def draw_gather_elements(d: Draw) -> Attrs:
    shape = d.tensor((1, 4))
    axis, negative = d.axis(shape), d.chance(0.4)
    extents = [d.between(min(n, 1), n) if d.chance(0.2) else n for n in shape]
    extents[axis], n = d.extent(9), shape[axis]
    d.operand(extents, (-n * negative, n - 1), dtype=d.index_dtype())
    return {"axis": axis, "wrap": [n] if negative else None}


def coordinates(d: Draw, rows: Sequence[int], extents: Shape, distinct: bool) -> np.ndarray:
    """For each of `rows`, a position within `extents`, along the last axis."""
    count, room = math.prod(rows), math.prod(extents)
    require(count <= room or (room and not distinct), "there are too few positions")
    flat = np.random.RandomState(d.seed()).choice(max(room, 1), count, replace=not distinct)
    positions = np.unravel_index(flat, [max(n, 1) for n in extents])
    return np.stack(positions, -1).reshape(*rows, len(extents)).astype("int64")


def given_coordinates(d: Draw, rows: Sequence[int], extents: Shape, distinct: bool) -> Wrap:
    positions = coordinates(d, rows, extents, distinct)
    if not (all(extents) and d.chance(0.3)):
        d.given(positions)
        return None
    d.given(positions - np.random.RandomState(d.seed()).randint(2, size=positions.shape) * extents)
    return list(extents)


def draw_gather_nd(d: Draw) -> Attrs:
    shape = d.tensor((1, 4), most=8 * d.longest_loop)
    batch = d.between(0, len(shape) - 1) if d.chance(0.3) else 0
    extents = shape[batch : d.between(batch + 1, len(shape))]
    wrap = given_coordinates(d, [*shape[:batch], *index_shape(d)], extents, distinct=False)
    return {"batch_dims": batch, "wrap": wrap}


def draw_scatter_elements(d: Draw) -> Attrs:
    shape, reduction = d.tensor((1, 4), most=4 * d.longest_loop), d.pick(REDUCTIONS)
    axis = d.axis(shape, looped=True)
    extents, n = [d.between(min(n, 1), n) if d.chance(0.2) else n for n in shape], shape[axis]
    random = np.random.RandomState(d.seed())
    if reduction == "update":
        extents[axis] = d.extent(n) if n else 0
        along_axis = [n if i == axis % len(shape) else m for i, m in enumerate(extents)]
        indices = random.random_sample(along_axis).argsort(axis).take(range(extents[axis]), axis)
    else:
        extents[axis] = d.extent(9)
        indices = random.randint(max(n, 1), size=extents)
    from_end = random.randint(2, size=extents) * n * d.chance(0.4)
    d.given((indices - from_end).astype(d.index_dtype()))
    d.operand(extents, (-2, 2) if reduction == "mul" else None)
    return {"axis": axis, "reduction": reduction}


def draw_scatter_nd(d: Draw) -> Attrs:
    shape, reduction = d.tensor((1, 4), most=4 * d.longest_loop), d.pick(REDUCTIONS)
    depth = d.between(1, len(shape))
    rows = index_shape(d, (1, 2)) if d.flag() else [d.extent(min(math.prod(shape[:depth]), 9))]
    wrap = given_coordinates(d, rows, shape[:depth], distinct=reduction == "update")
    d.operand([*rows, *shape[depth:]], (-2, 2) if reduction == "mul" else None)
    return {"reduction": reduction, "wrap": wrap}


def draw_index_tensor(d: Draw) -> None:
    shape, rows = d.tensor((1, 4)), tuple(index_shape(d, (1, 2)))
    for n in shape[: d.between(1, len(shape))]:
        d.operand(rows[d.between(0, len(rows) - 1) :], (0, n - 1), dtype="int64")


def draw_index_put(d: Draw) -> Attrs:
    shape, accumulate = d.tensor((1, 3), most=4 * d.longest_loop), d.flag()
    count = d.extent(min(math.prod(shape), 17))
    d.operand([count])
    for column in coordinates(d, [count], shape, distinct=not accumulate).T:
        d.given(column)
    return {"accumulate": accumulate}


def draw_slice_scatter(d: Draw) -> Attrs:
    shape = list(d.tensor((1, 4)))
    axis = d.between(0, len(shape) - 1)
    start = d.between(0, shape[axis] - 1)
    end, step = d.between(start + 1, shape[axis]), d.pick((1, 1, 2, 3))
    shape[axis] = len(range(start, end, step))
    d.operand(shape)
    return {"start": start, "end": end, "step": step, "axis": axis}


def draw_one_hot(d: Draw) -> Attrs:
    depth = d.between(1, 9)
    shape = d.tensor((0, 3), (0, depth - 1), most=d.longest_loop)
    on, off = d.pick(((1, 0), (5, 2)))
    dtype = d.pick(("float32", "float16", "int32", "int64"))
    return {"depth": depth, "axis": d.axis((*shape, 1)), "on": on, "off": off, "dtype": dtype}


def draw_reverse_sequence(d: Draw) -> Attrs:
    shape = d.tensor((2, 4))
    batch, sequence = d.shuffled(range(d.pick((2, len(shape)))))[:2]
    d.operand([shape[batch]], (1, shape[sequence]), dtype=d.index_dtype())
    return {"seq_axis": d.signed(sequence, len(shape)), "batch_axis": d.signed(batch, len(shape))}


def draw_bucketize(d: Draw) -> Attrs:
    d.tensor((1, 4))
    d.operand([d.extent(8)], (-3, 4), mode="count")
    return {"out_int32": d.flag(), "right": d.flag()}


def inside(indices: Array, extents: Sequence[int], negative: bool = False) -> Array:
    """The indices counted from the start. `extents` runs along their last axis, or has one."""
    found = indices.astype("int64")
    for i, extent in enumerate(extents):
        column = found if len(extents) == 1 else found[..., i]
        require(((column >= -extent * negative) & (column < extent)).all(), "an index is outside")
        column += (column < 0) * extent
    return found


def wrapped(indices: Array, extents: Sequence[int], wrap: Wrap) -> Array:
    require(wrap in (None, list(extents)), "indices wrap at the extents that they index")
    return inside(indices, extents, negative=wrap is not None)


def take(
    xp: ArrayModule,
    x: Array,
    indices: Array,
    axis: int | None,
    mode: Literal["fast", "wrap", "clip"],
) -> Array:
    require(axis is not None or x.ndim == 1, "only a vector needs no axis")
    axis = normal_axis(axis or 0, x.ndim)
    n = x.shape[axis]
    if n and mode != "fast":
        indices = xp.asarray(indices % n if mode == "wrap" else xp.clip(indices, 0, n - 1))
    return xp.take(x, inside(indices, [n]), axis)


def along(xp: ArrayModule, shape: Shape, indices: Array, axis: int) -> tuple[Array, ...]:
    """The position that each index means: its own, but for `axis`."""
    axis = normal_axis(axis, len(shape))
    pairs = enumerate(zip(indices.shape, shape, strict=True))
    require(all(m <= n for i, (m, n) in pairs if i != axis), "the indices outsize the data")
    grid = list(xp.indices(indices.shape))
    grid[axis] = indices
    return tuple(grid)


def gather_elements(xp: ArrayModule, x: Array, indices: Array, axis: int, wrap: Wrap) -> Array:
    return x[along(xp, x.shape, wrapped(indices, [x.shape[axis]], wrap), axis)]


def gather_nd(
    xp: ArrayModule, x: Array, indices: Array, batch_dims: NonNegativeInt, wrap: Wrap
) -> Array:
    depth = indices.shape[-1]
    require(0 < depth <= x.ndim - batch_dims and batch_dims < indices.ndim, "no such index")
    require(x.shape[:batch_dims] == indices.shape[:batch_dims], "the batches differ")
    indices = wrapped(indices, x.shape[batch_dims : batch_dims + depth], wrap)
    return x[(*xp.indices(indices.shape[:-1])[:batch_dims], *xp.moveaxis(indices, -1, 0))]


def scatter(x: Bounded, index: tuple[Array, ...], updates: Bounded, reduction: str) -> Bounded:
    xp, size, merge = x.xp, x.array.size, _MERGES.get(reduction)
    targets = xp.arange(size).reshape(x.shape)[index]
    require(targets.shape == updates.shape, "the updates do not fit the indices")
    targets = targets.ravel()
    most = int(xp.bincount(targets).max()) if targets.size else 0
    require(reduction != "update" or most <= 1, "two updates go to one place")

    def combine(both: Array) -> Array:
        result, left = both[:size].copy(), xp.arange(targets.size)
        # One update to each place at a time, since cupy lacks most of `ufunc.at`.
        while left.size:
            places, first = xp.unique(targets[left], return_index=True)
            new = both[size + left[first]]
            result[places] = getattr(xp, merge)(result[places], new) if merge else new
            left = xp.delete(left, first)
        return result.reshape(x.shape)

    both = x.exactly(xp.concatenate([x.array.ravel(), updates.array.ravel()]))
    if reduction == "add":
        return contract(combine, [both], most + 1)
    if reduction == "mul":
        return product(combine, both, most + 1)
    ordered = x.is_float and reduction != "update"
    return x.exactly(combine(x.arithmetic.compared(both.array) if ordered else both.array))


def scatter_elements(
    x: Bounded, indices: Bounded, updates: Bounded, axis: int, reduction: Reduction
) -> Bounded:
    positions = inside(indices.array, [x.shape[axis]], negative=True)
    return scatter(x, along(x.xp, x.shape, positions, axis), updates, reduction)


def scatter_nd(
    x: Bounded, indices: Bounded, updates: Bounded, reduction: Reduction, wrap: Wrap
) -> Bounded:
    require(0 < indices.shape[-1] <= x.rank, "no such index")
    positions = wrapped(indices.array, x.shape[: indices.shape[-1]], wrap)
    return scatter(x, tuple(x.xp.moveaxis(positions, -1, 0)), updates, reduction)


def index_tensor(xp: ArrayModule, x: Array, *indices: Array) -> Array:
    require(all(index.ndim for index in indices), "indices are not scalars")
    return x[tuple(inside(index, [x.shape[i]]) for i, index in enumerate(indices))]


def index_put(x: Bounded, values: Bounded, *indices: Bounded, accumulate: bool) -> Bounded:
    require(all(index.rank == 1 and index.shape == values.shape for index in indices), "no fit")
    index = tuple(inside(index.array, [n]) for index, n in zip(indices, x.shape, strict=True))
    return scatter(x, index, values, "add" if accumulate else "update")


def slice_scatter(
    xp: ArrayModule,
    x: Array,
    part: Array,
    start: NonNegativeInt,
    end: int,
    step: PositiveInt,
    axis: NonNegativeInt,
) -> Array:
    index, result = (*[slice(None)] * axis, slice(start, end, step)), x.copy()
    require(start < end <= x.shape[axis] and x[index].shape == part.shape, "the part does not fit")
    result[index] = part
    return result


def one_hot(
    indices: Bounded,
    depth: PositiveInt,
    axis: int,
    on: int,
    off: int,
    dtype: Literal["float32", "float16", "int32", "int64"],
) -> Bounded:
    xp, axis = indices.xp, normal_axis(axis, indices.rank + 1)
    hot = xp.moveaxis(inside(indices.array, [depth])[..., None] == xp.arange(depth), -1, axis)
    typed = indices.astype(dtype)
    return f.select(hot, typed.lift(on), typed.lift(off))


def reverse_sequence(
    xp: ArrayModule, x: Array, lengths: Array, seq_axis: int, batch_axis: int
) -> Array:
    sequence, batch = normal_axis(seq_axis, x.ndim), normal_axis(batch_axis, x.ndim)
    require(sequence != batch and lengths.shape == (x.shape[batch],), "the lengths do not fit")
    grid = list(xp.indices(x.shape))
    last = inside(lengths - 1, [x.shape[sequence]])[grid[batch]]
    grid[sequence] = xp.where(grid[sequence] <= last, last - grid[sequence], grid[sequence])
    return x[tuple(grid)]


def bucketize(x: Bounded, boundaries: Bounded, out_int32: bool, right: bool) -> Bounded:
    xp, edges = x.xp, boundaries.array
    require(x.rank and edges.ndim == 1 and (edges[:-1] <= edges[1:]).all(), "unsorted boundaries")
    found = xp.searchsorted(edges, x.array, side="right" if right else "left")
    buckets = x.exactly(found.astype("int32" if out_int32 else "int64"))
    if not (x.is_float and edges.size):
        return buckets
    below, above = edges[xp.maximum(found - 1, 0)], edges[xp.minimum(found, edges.size - 1)]
    return buckets.breaking(x.array - below).breaking(x.array - above)


def relax_wrapping(
    name: str, R: Any, x: Any, indices: Any, *updates: Any, wrap: Wrap, **attrs: Any
) -> Any:
    if wrap:
        indices = R.floor_mod(R.astype(indices, "int64"), R.const(wrap, "int64"))
    return getattr(R, name)(x, indices, *updates, **attrs)


def relax_one_hot(
    R: Any, indices: Any, depth: int, axis: int, on: int, off: int, dtype: str
) -> Any:
    values = [R.prim_value(Expression("tirx").const(value, dtype)) for value in (on, off)]
    return R.one_hot(indices, *values, depth, axis)


def onnx_take(ox: Any, x: Any, indices: Any, axis: int | None, mode: str) -> Any:
    if mode != "fast":
        n = x.shape[axis or 0]
        ox.require(((indices.array >= -n * (mode == "wrap")) & (indices.array < n)).all())
    return ox.Gather(x, indices, axis=axis or 0)


def onnx_scatter(
    op_type: str, ox: Any, *operands: Any, reduction: str, axis: int | None = None, **_: Any
) -> Any:
    ox.require(ox.opset >= _ONNX_REDUCTIONS_SINCE[reduction])
    name = None if reduction == "update" else reduction
    return getattr(ox, op_type)(*operands, axis=axis, reduction=name)


def onnx_one_hot(
    ox: Any, indices: Any, depth: int, axis: int, on: int, off: int, dtype: str
) -> Any:
    ox.require(indices.rank)
    return ox.OneHot(indices, depth=depth, values=ox.constant([off, on], dtype), axis=axis)


def onnx_reverse_sequence(ox: Any, x: Any, lengths: Any, seq_axis: int, batch_axis: int) -> Any:
    ox.require({seq_axis % x.rank, batch_axis % x.rank} == {0, 1})
    return ox.ReverseSequence(
        x, lengths, time_axis=seq_axis % x.rank, batch_axis=batch_axis % x.rank
    )


ROWS = [
    Op("take", ANY, draw_take, exact(take), onnx_take, operands="TI"),
    Op(
        "gather_elements",
        ANY,
        draw_gather_elements,
        exact(gather_elements),
        lambda ox, x, indices, axis, wrap: ox.GatherElements(x, indices, axis=axis),
        partial(relax_wrapping, "gather_elements"),
        operands="TI",
    ),
    Op(
        "gather_nd",
        ANY,
        draw_gather_nd,
        exact(gather_nd),
        lambda ox, x, at, batch_dims, wrap: ox.GatherND(x, at, batch_dims=batch_dims or None),
        partial(relax_wrapping, "gather_nd"),
        operands="TL",
    ),
    Op(
        "scatter_elements",
        NUMERIC,
        draw_scatter_elements,
        scatter_elements,
        partial(onnx_scatter, "ScatterElements"),
        operands="TIT",
    ),
    Op(
        "scatter_nd",
        NUMERIC,
        draw_scatter_nd,
        scatter_nd,
        partial(onnx_scatter, "ScatterND"),
        partial(relax_wrapping, "scatter_nd"),
        operands="TLT",
    ),
    Op(
        "index_tensor",
        ANY,
        draw_index_tensor,
        exact(index_tensor),
        relax=lambda R, x, *indices: R.index_tensor(x, list(indices)),
        operands="TL+",
    ),
    Op(
        "index_put",
        NUMERIC,
        draw_index_put,
        index_put,
        relax=lambda R, x, values, *at, accumulate: R.index_put(x, at, values, accumulate),
        operands="TTL+",
    ),
    Op(
        "slice_scatter",
        ANY,
        draw_slice_scatter,
        exact(slice_scatter),
        operands="TT",
        symbols="refused",
    ),
    Op("one_hot", ("int32", "int64"), draw_one_hot, one_hot, onnx_one_hot, relax_one_hot),
    Op(
        "reverse_sequence",
        ANY,
        draw_reverse_sequence,
        exact(reverse_sequence),
        onnx_reverse_sequence,
        operands="TI",
    ),
    Op("bucketize", NUMERIC, draw_bucketize, bucketize, operands="TT", ordered=True),
]
