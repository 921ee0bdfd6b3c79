"""rolling_buffer makes an axis of each block opaque, chosen by its place in the buffer's shape.

In a block whose axes are in another order that can be a reduction axis, and the block then resets
its result before every term.
"""

from typing import Any

from tvm.s_tir import SBlock

from fuzz.fixes.kit import around, nodes
from fuzz.fixes.schedule._editing import block_sref, replace_block, scope_sref

ENTRY = "35b6b1"
FAULT = "src/s_tir/schedule/primitive/rolling_buffer.cc", "RollingBufferRewriter::VisitStmt_"


def _axes_at_risk(schedule: Any, block: Any, write_buffer_index: int) -> dict[Any, Any]:
    sref = block_sref(schedule, block)
    ranks = [len(each.region) for each in sref.stmt.writes]
    return {
        axis.var: axis
        for each in nodes(scope_sref(sref).stmt, SBlock)
        for axis in [*each.iter_vars][: max(ranks, default=0)]
        if axis.iter_type == axis.CommReduce
    }


@around("tvm.s_tir.schedule.schedule:Schedule.rolling_buffer", when=_axes_at_risk)
def keeping_reductions(roll: Any, schedule: Any, block: Any, write_buffer_index: int) -> None:
    reducing = _axes_at_risk(schedule, block, write_buffer_index)
    roll(schedule, block, write_buffer_index)
    blocks = nodes(scope_sref(block_sref(schedule, block)).stmt, SBlock)
    for sref in [schedule.get_sref(each) for each in blocks]:
        if any(axis.var in reducing for axis in sref.stmt.iter_vars):
            axes = [reducing.get(axis.var, axis) for axis in sref.stmt.iter_vars]
            replace_block(schedule, sref, iter_vars=axes)
