"""A warp's reduction into a result that several lanes hold, by its axes and regions."""

import functools
import math
import operator
from typing import Any

import numpy as np
from tvm import tirx

from fuzz.fixes.tirx._registers import Registers, holders_of, lengths_of, placed_in

LOCAL_REDUCTION = "tvm.backend.cuda.tile_primitive.reduction.local:reduction_local_impl"


def reduced_axes(call: Any) -> list[int]:
    return [int(axis) % len(call.input.region) for axis in call.reduce_axes]


def _lane_masks(call: Any) -> list[int]:
    from tvm.backend.cuda.tile_primitive.reduction import utils

    tile = call.input.source
    digits = utils._analyze_layout_dims(tile.layout, list(tile.shape))
    return list(utils._compute_shuffle_masks(digits, set(reduced_axes(call))))


def what_the_shortcut_overlooks(call: Any, kind: Any, context: Any) -> str:
    """The first of `elements`, `lanes` and `result` that it would get wrong."""
    from tvm.backend.cuda.tile_primitive.reduction import local

    source, target = call.input, call.output
    found = context.is_warp and local._analyze_shuffle_reduce(
        source.source.layout, target.source.layout
    )
    kept = np.delete(lengths_of(source), reduced_axes(call))
    # TVM's own tests give no axes, and let the layouts alone say what is reduced.
    if not found or math.prod(kept) != math.prod(lengths_of(target)):
        return ""
    width, count = found
    is_whole = all(lengths_of(each) == list(each.source.shape) for each in (source, target))
    if not is_whole or target.source.layout.storage().size() != count:
        return "elements"
    if _lane_masks(call) != [1 << bit for bit in range(width.bit_length() - 1)]:
        return "lanes"
    return "result" if call.accum else ""


def reduced_by_axes(call: Any, kind: Any, context: Any) -> Any:
    from tvm.backend.cuda.tile_primitive.reduction import utils
    from tvm.tirx.operator.tile_primitive import fail

    source, target, axes = Registers(call.input), Registers(call.output), reduced_axes(call)
    masks, dtype = _lane_masks(call), target.tile.dtype
    first = holders_of(call.input).min(tuple(axes)) & ~functools.reduce(operator.or_, masks, 0)
    if (first.ravel() != holders_of(call.output).ravel()).any():
        fail("other lanes hold the result")
    combine = utils.reduce_op_table[kind]
    start = tirx.Cast(dtype, utils.reduce_default_value_table(dtype)[kind])
    totals = tirx.decl_buffer(target.flat.shape, dtype, "totals", scope="local")

    def added(buffer: Any, at: list[Any], value: Any) -> Any:
        return tirx.BufferStore(buffer, combine(tirx.BufferLoad(buffer, at), value), at)

    def gathered(offsets: list[Any], address: list[Any]) -> Any:
        extents = lengths_of(call.input)
        kept = [each for n, each in enumerate(offsets) if n not in axes and extents[n] > 1]
        at = target.address(placed_in(call.output, kept))
        return added(totals, at, tirx.BufferLoad(source.flat, address))

    def stored(_: list[Any], at: list[Any]) -> Any:
        total = tirx.BufferLoad(totals, at)
        return (
            added(target.flat, at, total)
            if call.accum
            else tirx.BufferStore(target.flat, total, at)
        )

    def for_all(statement: Any) -> Any:
        at = tirx.Var("at", "int32")
        return tirx.For(at, 0, totals.shape[0], tirx.ForKind.SERIAL, statement([at]))

    def shuffled(mask: int, at: list[Any]) -> Any:
        lanes, own = tirx.const(2**32 - 1, "uint32"), tirx.BufferLoad(totals, at)
        return added(totals, at, tirx.op.tvm_warp_shuffle_xor(lanes, own, mask, 32, 32))

    steps = [
        *(source.declaration, target.declaration, tirx.AllocBuffer(totals)),
        for_all(lambda at: tirx.BufferStore(totals, start, at)),
        source.each(context, gathered),
        *(for_all(functools.partial(shuffled, mask)) for mask in masks),
        target.each(context, stored),
    ]
    return tirx.PrimFunc([], tirx.SeqStmt(steps))
