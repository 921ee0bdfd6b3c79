"""Makes a reduction over one element a plain computation before dlight sees it.

dlight drops the axis of extent 1 and keeps the block's initial value. It then inlines the next
block into both that and the update, so `matmul(a, b) + c` adds `c` twice.
"""

from typing import Any

import tvm
import tvm_ffi
from tvm import s_tir, te, tirx
from tvm.s_tir import dlight
from tvm.s_tir.dlight.base import transform

# Blocks moved from one namespace to the other in 0.27.
_blocks = s_tir if hasattr(s_tir, "SBlock") else tirx
_FOLDED = "tvm_fuzz_folded"


def is_needed() -> bool:
    x, k = te.placeholder((2, 1)), te.reduce_axis((0, 1))
    total = te.compute((2,), lambda i: te.sum(x[i, k], k))
    func = te.create_prim_func([x, te.compute((2,), lambda i: te.exp(total[i]))])
    with tvm.target.Target({"kind": "cuda", "arch": "sm_80"}):
        mod = dlight.ApplyDefaultSchedule(dlight.gpu.Fallback())(tvm.IRModule({"main": func}))
    return bool(mod.script().count("T.exp(") > 1)


def apply() -> None:
    apply_rules = transform._apply_rules
    forward, reverse = s_tir.Schedule.compute_inline, s_tir.Schedule.reverse_compute_inline

    def apply_rules_to_folded(func: Any, *args: Any, **kwargs: Any) -> Any:
        return apply_rules(func.with_body(_map(func.body, "SBlock", _fold)), *args, **kwargs)

    def inline(schedule: Any, block: Any) -> None:
        _refuse_folded(schedule, block)
        forward(schedule, block)

    def inline_into_producer(schedule: Any, block: Any) -> None:
        _refuse_folded(schedule, block, *schedule.get_producers(block))
        reverse(schedule, block)

    transform._apply_rules = apply_rules_to_folded
    s_tir.Schedule.compute_inline = inline
    s_tir.Schedule.reverse_compute_inline = inline_into_producer


def _refuse_folded(schedule: Any, *blocks: Any) -> None:
    """TVM inlines neither a reduction nor anything that follows into it. Its rules rely on that."""
    for block in blocks:
        if _FOLDED in schedule.get(schedule._normalize_block_arg(block)).annotations:
            raise s_tir.ScheduleError("The block is a reduction.")


def _fold(block: Any) -> Any:
    reduced = [axis for axis in block.iter_vars if axis.iter_type == axis.CommReduce]
    is_unit = all(
        isinstance(a.dom.extent, tirx.IntImm) and a.dom.extent.value == 1 for a in reduced
    )
    if not (reduced and is_unit and isinstance(block.init, tirx.BufferStore)):
        return block

    def initial(load: Any) -> Any:
        is_total = _buffer(load).same_as(_buffer(block.writes[0]))
        return block.init.value if is_total else load

    axes = [tirx.IterVar(axis.dom, axis.var, axis.DataPar) for axis in block.iter_vars]
    body = _map(block.body, "BufferLoad", initial)
    return _blocks.SBlock(
        axes, block.reads, block.writes, block.name_hint, body, None,
        block.alloc_buffers, block.match_buffers, {**block.annotations, _FOLDED: 1},
    )  # fmt: skip


def _map(node: Any, kind: str, replace: Any) -> Any:
    if hasattr(tirx, "stmt_functor"):
        return tirx.stmt_functor.ir_transform(node, None, replace, [f"tirx.{kind}"])
    kinds = {"SBlock": _blocks.SBlock, "BufferLoad": tvm.ir.TensorLoad}
    return tvm_ffi.structural_map(node, (kinds[kind], replace))


def _buffer(access: Any) -> Any:
    return access.source if hasattr(access, "source") else access.buffer


if is_needed():
    apply()
