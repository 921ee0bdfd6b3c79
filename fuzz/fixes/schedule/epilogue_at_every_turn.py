"""fuse_reduction_epilogue applies the epilogue at every turn of the reduction, and starts from 0.

That is right only for a bias after a sum from 0. TVM documents the change for a relu and a clip,
but takes any other epilogue, reducer and first value as well. This leaves those blocks apart.
"""

from typing import Any

import tvm
from tvm import tirx

from fuzz.fixes.kit import around, nodes
from fuzz.fixes.schedule._editing import block_sref, tried

ENTRY = "47b97b"
FAULT = "src/s_tir/schedule/primitive/compute_inline.cc", "ReductionEpilogueFuser"


def _is_or_adds_to(buffer: Any, value: Any) -> bool:
    loads = [each for each in nodes(value, tvm.ir.TensorLoad) if each.source.same_as(buffer)]
    terms = (value.a, value.b) if isinstance(value, tirx.Add) else (value,)
    return len(loads) == 1 and any(loads[0].same_as(each) for each in terms)


def _unclipped(value: Any) -> Any:
    if not isinstance(value, tirx.Min | tirx.Max):
        return value
    variable = [each for each in (value.a, value.b) if nodes(each, tvm.ir.TensorLoad)]
    return _unclipped(*variable) if len(variable) == 1 else value


def _changes_the_meaning(schedule: Any, reduction_block: Any, epilogue_block: Any) -> bool:
    summed, after = (block_sref(schedule, each).stmt for each in (reduction_block, epilogue_block))
    if not all(
        isinstance(each, tirx.BufferStore) for each in (summed.init, summed.body, after.body)
    ):
        return False
    first = summed.init.value
    is_from_zero = isinstance(first, tirx.IntImm | tirx.FloatImm) and first.value == 0
    values = summed.body.value, _unclipped(after.body.value)
    if is_from_zero and all(_is_or_adds_to(summed.init.buffer, each) for each in values):
        return False
    return tried("fuse_reduction_epilogue", schedule, reduction_block, epilogue_block) is not None


@around("tvm.s_tir.schedule.schedule:Schedule.fuse_reduction_epilogue", when=_changes_the_meaning)
def left_apart(*_: Any, **__: Any) -> None:
    return None
