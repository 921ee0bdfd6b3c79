"""`compute_at` cannot bound a region whose extent holds an `if_then_else`.

A pool's does, with ceil_mode and a symbolic length. None of dlight's rules declines such an axis.
"""

from typing import Any

import tvm
from tvm import tirx

from fuzz.fixes.dlight._rules import (
    GEMV_SCHEDULE,
    REDUCTION_LAYOUT,
    around_transposition,
    declines,
    is_reducing,
    long_extents,
    matmul_groups,
    top_blocks,
)
from fuzz.fixes.kit import nodes

ENTRY = "8162e7"
FAULT = "src/s_tir/schedule/primitive/compute_at.cc", "InverseAffineIterMap"


def _is_conditional(extents: list[Any]) -> bool:
    calls = (call for extent in extents for call in nodes(extent, tvm.ir.Call))
    # The fix of FuseOps respells it as a selection, which has no bound either.
    is_selected = any(nodes(extent, tirx.Select) for extent in extents)
    return is_selected or any(call.op.name.endswith("if_then_else") for call in calls)


def _is_fused(extents: list[Any]) -> bool:
    return len(extents) > 1 and _is_conditional(extents)


@declines("gpu.transpose:Transpose.apply")
def is_transposed(rule: Any, func: Any, *_: Any) -> bool:
    _before, block, _after = around_transposition(func)
    return block is not None and _is_conditional(long_extents(block, tirx.IterVar.DataPar))


@declines(REDUCTION_LAYOUT)
def is_fused_by_reduction(rule: Any, sch: Any, info: Any, *_: Any) -> bool:
    return _is_fused(long_extents(sch.get(info.block_rv), tirx.IterVar.DataPar))


@declines("gpu.general_reduction:GeneralReduction.apply")
def is_fused_in_a_stage(rule: Any, func: Any, *_: Any) -> bool:
    reductions = filter(is_reducing, top_blocks(func))
    return any(_is_fused(long_extents(block, tirx.IterVar.DataPar)) for block in reductions)


@declines(GEMV_SCHEDULE)
def is_fused_by_gemv(rule: Any, sch: Any, target: Any, block: Any, *_: Any) -> bool:
    return _is_fused(long_extents(sch.get(block), tirx.IterVar.DataPar))


@declines("gpu.matmul:get_index_map")
def is_fused_by_matmul(block: Any) -> bool:
    return any(_is_conditional(extents[1:]) for extents in matmul_groups(block))
