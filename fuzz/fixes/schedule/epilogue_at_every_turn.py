"""fuse_reduction_epilogue applies the epilogue at every turn of the reduction, and starts from 0.

That is right only for a bias after a sum from 0. TVM documents the change for relu and for a clip,
but takes any other epilogue, any reducer and any first value as well. This leaves the two apart.
"""

from typing import Any

import tvm
from tvm import tirx

from fuzz.fixes.kit import around, nodes
from fuzz.fixes.schedule._editing import block_sref, tried

ENTRY = "47b97b"
FAULT = "src/s_tir/schedule/primitive/compute_inline.cc", "ReductionEpilogueFuser"


def _adds_to(buffer: Any, store: Any) -> bool:
    if not (isinstance(store, tirx.BufferStore) and isinstance(store.value, tirx.Add)):
        return False
    loads = [each for each in nodes(store.value, tvm.ir.TensorLoad) if each.source.same_as(buffer)]
    return len(loads) == 1 and any(loads[0].same_as(e) for e in (store.value.a, store.value.b))


def _changes_the_meaning(schedule: Any, reduction_block: Any, epilogue_block: Any) -> bool:
    summed, after = (block_sref(schedule, each).stmt for each in (reduction_block, epilogue_block))
    first = getattr(summed.init, "value", None)
    is_from_zero = isinstance(first, tirx.IntImm | tirx.FloatImm) and first.value == 0
    if is_from_zero and all(_adds_to(summed.init.buffer, each.body) for each in (summed, after)):
        return False
    return tried("fuse_reduction_epilogue", schedule, reduction_block, epilogue_block) is not None


@around("tvm.s_tir.schedule.schedule:Schedule.fuse_reduction_epilogue", when=_changes_the_meaning)
def left_apart(*_: Any, **__: Any) -> None:
    return None
