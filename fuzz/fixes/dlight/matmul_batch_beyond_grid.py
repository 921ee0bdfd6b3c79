"""Matmul puts the batch on the grid's y axis, or on its z axis for tensor cores.

Those hold 65,535 blocks, so a larger batch cannot be launched. Only the x axis holds more.
"""

from typing import Any

from tvm import s_tir, tirx

from fuzz.fixes.dlight._rules import (
    bound_loop,
    is_reducing,
    matmul_groups,
    thread_axis_of,
    top_blocks,
)
from fuzz.fixes.kit import after, rewrite

ENTRY = "477579"
FAULT = "python/tvm/s_tir/dlight/gpu/matmul.py", "Matmul.apply"
_MOST_BLOCKS = 65_535


def _is_too_long(extent: Any) -> bool:
    return isinstance(extent, tirx.IntImm) and extent.value > _MOST_BLOCKS


@after("tvm.s_tir.dlight.gpu.matmul:Matmul.apply")
def batch_on_x(schedule: Any, rule: Any, func: Any, *_: Any) -> Any:
    if schedule is None:
        return schedule
    scheduled = schedule.mod["main"]
    root = scheduled.body.block.body
    # The batch's loop is the outermost, and an epilogue may have a kernel of its own.
    nests = root.seq if isinstance(root, tirx.SeqStmt) else [root]
    batch = next(
        (each for each in nests if thread_axis_of(each) in ("blockIdx.y", "blockIdx.z")), None
    )
    if (
        batch is None
        or thread_axis_of(rows := batch.body) != "blockIdx.x"
        or _is_too_long(rows.extent)
    ):
        return schedule
    product = next(filter(is_reducing, top_blocks(func)))
    is_unknown = any(
        not isinstance(extent, tirx.IntImm)
        for group in matmul_groups(product)[:1]
        for extent in group
    )
    if not (is_unknown or _is_too_long(batch.extent)):
        return schedule

    def swapped(loop: Any) -> Any:
        if not loop.loop_var.same_as(batch.loop_var):
            return loop
        inner = bound_loop(
            rows.loop_var, rows.extent, thread_axis_of(batch), rows.body, rows.annotations
        )
        return bound_loop(batch.loop_var, batch.extent, "blockIdx.x", inner, batch.annotations)

    return s_tir.Schedule(rewrite(scheduled, tirx.For, swapped))
