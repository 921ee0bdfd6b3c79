"""Operators that run along axes: reductions, scans and sorts."""

import math
from functools import partial
from typing import Any, Literal

from pydantic import PositiveInt

from generators.arithmetic import require
from generators.dtypes import FLOATS, NUMERIC, Array
from generators.ops import functions as f
from generators.ops.draw import Draw, Range
from generators.ops.error_bounds import Bounded, contract, product
from generators.ops.op import ANY, Attrs, Form, Op, normal_axes, normal_axis

Axes = list[int] | None
IndexType = Literal["int32", "int64"]
FACTORS = (-2, 2)


def over_axes(within: Range | None, d: Draw) -> Attrs:
    shape = d.tensor(within=within)
    everything = not shape or (math.prod(shape) <= d.longest_loop and d.chance(0.15))
    return {"axis": None if everything else d.axes(shape), "keepdims": d.flag()}


def along_axis(d: Draw, within: Range | None = None) -> int | None:
    shape = d.tensor(within=within)
    flattened = not shape or (math.prod(shape) <= d.longest_loop and d.chance(0.15))
    return None if flattened else d.axis(shape, looped=True)


def draw_sort(d: Draw) -> Attrs:
    shape = d.tensor((1, 4), (-100, 100), mode="distinct")
    return {"axis": d.axis(shape, looped=True), "descending": d.flag()}


def draw_topk(d: Draw) -> Attrs:
    shape = d.tensor((1, 4), (-100, 100), mode="distinct")
    axis = d.axis(shape, looped=True)
    return {
        "k": d.between(1, min(shape[axis], d.pick((3, 40)))),
        "axis": axis,
        "ret_type": d.pick(("both", "both", "values", "indices")),
        "largest": d.flag(),
        "dtype": d.index_dtype(),
    }


def draw_collapse(d: Draw) -> Attrs:
    shape = d.tensor((1, 4), most=d.longest_loop)
    return {"shape": [1 if d.flag() else n for n in shape[d.between(0, len(shape)) :]]}


def prod(x: Bounded, axes: tuple[int, ...], keepdims: bool) -> Bounded:
    return product(lambda a: a.prod(axis=axes, keepdims=keepdims, dtype=a.dtype), x, x.count(axes))


def variance(x: Bounded, axes: tuple[int, ...], keepdims: bool) -> Bounded:
    deviation = x - x.mean(axes, keepdims=True)
    return (deviation * deviation).mean(axes, keepdims)


def extreme(name: str, x: Bounded, axes: tuple[int, ...], keepdims: bool) -> Bounded:
    require(x.count(axes), f"the {name} of nothing")
    return x.exactly(getattr(x.array, name)(axis=axes, keepdims=keepdims))


def collapse_sum(x: Bounded, shape: list[int]) -> Bounded:
    require(len(shape) <= x.rank, "the result has more axes than the operand")
    extra = x.rank - len(shape)
    require(all(n in (1, m) for n, m in zip(shape, x.shape[extra:], strict=True)), "no such sum")
    return x.sum([i for i in range(x.rank) if i < extra or shape[i - extra] == 1]).reshape(shape)


def sortable(x: Bounded, axis: int) -> Array:
    """One NaN upsets a comparison sort along its whole line, so all of that line is in doubt."""
    if not x.is_float:
        return x.array
    xp = x.xp
    upset = xp.isnan(x.array).any(axis=axis, keepdims=True)
    stand_ins = x.arithmetic.compared(xp.where(upset, math.nan, x.array))
    return xp.where(xp.isnan(stand_ins), x.array, stand_ins)


def order(x: Bounded, axis: int, descending: bool) -> Array:
    """The indices that sort. Ties are broken by a noise that only a nudging arithmetic makes."""
    xp, axis = x.xp, normal_axis(axis, x.rank)
    noise = x.arithmetic.settle(xp.zeros(x.shape), "float64", lambda: xp.ones(x.shape))
    shuffle = xp.argsort(noise, axis=axis, kind="stable")
    keys = xp.take_along_axis(sortable(x, axis), shuffle, axis)
    if descending:
        keys = -keys if x.is_float else ~keys
    return xp.take_along_axis(shuffle, xp.argsort(keys, axis=axis, kind="stable"), axis)


def with_ties(indices: Bounded, x: Bounded, axis: int, descending: bool) -> Bounded:
    """The first indices of a sorted line. Each jumps where its element meets a neighbour."""
    if not x.is_float or x.shape[axis] < 2:
        return indices
    xp, line = x.xp, x.xp.sort(-x.array if descending else x.array, axis=axis)
    gaps, places = xp.diff(line, axis=axis), xp.arange(indices.shape[axis])
    before, after = xp.maximum(places - 1, 0), xp.minimum(places, x.shape[axis] - 2)
    return indices.breaking(gaps.take(before, axis)).breaking(gaps.take(after, axis))


def argsort(x: Bounded, axis: int, descending: bool, dtype: IndexType) -> Bounded:
    return with_ties(x.exactly(order(x, axis, descending).astype(dtype)), x, axis, descending)


def sort(x: Bounded, axis: int, descending: bool) -> Bounded:
    ascending = x.xp.sort(sortable(x, axis), axis=normal_axis(axis, x.rank))
    return x.exactly(x.xp.flip(ascending, axis) if descending else ascending)


def topk(
    x: Bounded,
    k: PositiveInt,
    axis: int,
    ret_type: Literal["both", "values", "indices"],
    largest: bool,
    dtype: IndexType,
) -> list[Bounded]:
    require(k <= x.shape[axis], "k exceeds the axis")
    results = [sort(x, axis, largest)] if ret_type != "indices" else []
    results += [argsort(x, axis, largest, dtype)] if ret_type != "values" else []
    return [x.exactly(result.array.take(x.xp.arange(k), axis)) for result in results]


def onnx_topk(ox: Any, x: Any, k: int, axis: int, ret_type: str, largest: bool, dtype: str) -> Any:
    values, indices = ox.TopK(x, K=[k], axis=axis, largest=largest, outputs=2)
    if ret_type == "values":
        return values
    indices = indices if dtype == "int64" else ox.cast(indices, dtype)
    return indices if ret_type == "indices" else [values, indices]


def onnx_cumsum(ox: Any, x: Any, axis: int | None, exclusive: bool) -> Any:
    flat = ox.Reshape(x, shape=[-1]) if axis is None else x
    return ox.CumSum(flat, ox.constant(axis or 0, "int64"), exclusive=exclusive)


def reduction(
    name: str,
    types: tuple[str, ...],
    compute: Form,
    op_type: str | None = None,
    within: Range | None = None,
    ordered: bool = False,
) -> Op:
    def onnx(ox: Any, x: Any, axis: Axes, keepdims: bool) -> Any:
        # ONNX leaves the mean of nothing undefined.
        ox.require(name != "mean" or not x.empty)
        return getattr(ox, str(op_type))(x, axes=axis, keepdims=keepdims)

    return Op(
        name,
        types,
        partial(over_axes, within),
        lambda x, axis, keepdims: compute(x, normal_axes(axis, x.rank), keepdims),
        onnx if op_type else None,
        attrs={"axis": Axes, "keepdims": bool},
        ordered=ordered,
    )


def arg_reduction(name: str, op_type: str) -> Op:
    def compute(x: Bounded, axis: int | None, keepdims: bool) -> Bounded:
        axis = None if axis is None else normal_axis(axis, x.rank)
        found = getattr(x.xp, name)(x.array, axis=axis, keepdims=keepdims)
        lines, along = (x.reshape([x.array.size]), 0) if axis is None else (x, axis)
        first = x.exactly(found).reshape([*lines.shape[:along], 1, *lines.shape[along + 1 :]])
        return with_ties(first, lines, along, name == "argmax").reshape(found.shape)

    def onnx(ox: Any, x: Any, axis: int | None, keepdims: bool) -> Any:
        ox.require(axis is not None)
        return getattr(ox, op_type)(x, axis=axis, keepdims=keepdims)

    return Op(
        name,
        NUMERIC,
        lambda d: {"axis": along_axis(d), "keepdims": d.flag()},
        compute,
        onnx,
        ordered=True,
    )


def scan(name: str, identity: int, onnx: Form | None, within: Range | None = None) -> Op:
    def compute(x: Bounded, axis: int | None, exclusive: bool) -> Bounded:
        x = x.reshape([x.array.size]) if axis is None else x
        xp, along = x.xp, normal_axis(axis or 0, x.rank)
        count = x.shape[along]
        # Even an exclusive scan forms the total, so its overflow counts.
        run = lambda a: getattr(xp, name)(a, axis=along, dtype=a.dtype)  # noqa: E731
        total = product(run, x, count) if identity else contract(run, [x], count)
        if not exclusive:
            return total
        first = (xp.arange(count) == 0).reshape([count] + [1] * (x.rank - 1 - along))
        return f.select(first, x.lift(identity), total.moved(lambda a: xp.roll(a, 1, along)))

    return Op(
        name,
        NUMERIC,
        lambda d: {"axis": along_axis(d, within), "exclusive": d.chance(0.3)},
        compute,
        onnx,
        symbols="derived",
    )


ROWS = [
    reduction("sum", NUMERIC, Bounded.sum, "ReduceSum"),
    reduction("prod", NUMERIC, prod, "ReduceProd", FACTORS),
    reduction("mean", FLOATS, Bounded.mean, "ReduceMean"),
    reduction("variance", FLOATS, variance),
    reduction("std", FLOATS, lambda *arguments: f.sqrt(variance(*arguments))),
    reduction("max", ANY, partial(extreme, "max"), "ReduceMax", ordered=True),
    reduction("min", ANY, partial(extreme, "min"), "ReduceMin", ordered=True),
    arg_reduction("argmax", "ArgMax"),
    arg_reduction("argmin", "ArgMin"),
    Op("collapse_sum_to", NUMERIC, draw_collapse, collapse_sum, symbols="refused"),
    scan("cumsum", 0, onnx_cumsum),
    scan("cumprod", 1, None, FACTORS),
    Op("sort", NUMERIC, draw_sort, sort),
    Op(
        "argsort",
        NUMERIC,
        lambda d: {**draw_sort(d), "dtype": d.index_dtype()},
        argsort,
    ),
    Op("topk", NUMERIC, draw_topk, topk, onnx_topk),
]
