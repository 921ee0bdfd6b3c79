"""fuse_reduction_epilogue ignores the indices at which the epilogue reads the reduction.

So it moves elements, or writes outside a smaller output. This leaves the two apart.
"""

from typing import Any

import tvm_ffi

from fuzz.fixes.kit import around
from fuzz.fixes.schedule._editing import block_sref, tried

ENTRY = "40d336"
FAULT = "src/s_tir/schedule/primitive/compute_inline.cc", "ReductionEpilogueFuser"


def _reads_elsewhere(schedule: Any, reduction_block: Any, epilogue_block: Any) -> bool:
    summed, after = (block_sref(schedule, each).stmt for each in (reduction_block, epilogue_block))
    made, result = summed.writes[0].source, after.writes[0]
    is_in_place = tvm_ffi.structural_equal(made.shape, result.source.shape) and all(
        tvm_ffi.structural_equal(each.region, result.region)
        for each in after.reads
        if each.source.same_as(made)
    )
    arguments = schedule, reduction_block, epilogue_block
    return not is_in_place and tried("fuse_reduction_epilogue", *arguments) is not None


@around("tvm.s_tir.schedule.schedule:Schedule.fuse_reduction_epilogue", when=_reads_elsewhere)
def left_unfused(*_: Any, **__: Any) -> None:
    return None
