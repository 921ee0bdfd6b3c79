"""With a padding value, transform_layout rebuilds the loops around a block that writes the buffer.

It does so as if they held nothing else, and any other block in them is deleted.
"""

from contextlib import ExitStack
from typing import Any

import tvm_ffi
from tvm import tirx

from fuzz.fixes.kit import around
from fuzz.fixes.schedule._editing import (
    block_sref,
    loops_around,
    scope_sref,
    stages_in,
    substituted,
)
from fuzz.fixes.schedule._fission import alone_in

ENTRY = "ba7d67"
FAULT = (
    "src/s_tir/schedule/primitive/layout_transformation.cc",
    "TransformLayoutPlanner::FinalizeReplacementPlan",
)


def _rebuilt_with_others(
    schedule: Any, block: Any, buffer: Any, index_map: Any, pad_value: Any = None, **_: Any
) -> list[Any]:
    """The blocks that write the whole buffer in row-major order, in loops that hold others."""
    if pad_value is None:
        return []
    *__, laid = schedule._normalize_buffer_arg(schedule._normalize_block_arg(block), buffer)
    rank, writers = len(laid.shape), []
    for realize, loops in stages_in(scope_sref(block_sref(schedule, block)).stmt.body):
        nest = loops[-rank:]
        if not nest or not nest[-1].body.same_as(realize) or not [*stages_in(nest[0])][1:]:
            continue
        axes = (each.var for each in realize.block.iter_vars)
        values = dict(zip(axes, realize.iter_values, strict=True))
        whole = [(each.loop_var, each.extent) for each in nest]
        for write in (each for each in realize.block.writes if each.source.same_as(laid)):
            indices = (substituted(each.min, values) for each in write.region)
            if tvm_ffi.structural_equal([*zip(indices, laid.shape, strict=True)], whole):
                writers.append(realize.block)
    return writers if writers and _pads(index_map, laid.shape) else []


def _pads(index_map: Any, shape: Any) -> bool:
    if callable(index_map):
        index_map = tirx.IndexMap.from_func(index_map, len(shape), index_dtype=shape[0].ty.dtype)
    _, is_padding = index_map.non_surjective_inverse(shape)
    return not isinstance(is_padding, tirx.IntImm) or bool(is_padding.value)


@around("tvm.s_tir.schedule.schedule:Schedule.transform_layout", when=_rebuilt_with_others)
def in_their_own_loops(transform: Any, schedule: Any, *rest: Any, **options: Any) -> None:
    with ExitStack() as stack:
        for writer in _rebuilt_with_others(schedule, *rest, **options):
            sref, rank = schedule.get_sref(writer), len(writer.writes[0].region)
            stack.enter_context(alone_in(schedule, sref, loops_around(sref)[-rank]))
        transform(schedule, *rest, **options)
