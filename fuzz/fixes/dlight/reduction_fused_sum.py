"""The rules for reductions fuse loops into bindings that are not affine, and then need them to be.

That happens where a constant extent is fused with a symbolic sum, such as a pool's output length.
Reduction, GEMV and GeneralReduction all fail on it.
"""

from typing import Any

from tvm import tirx

from fuzz.fixes.dlight._rules import (
    GEMV_SCHEDULE,
    REDUCTION_LAYOUT,
    declines,
    gemv_axes,
    has_constant_outside_sum,
    is_reducing,
    long_axes,
    long_extents,
    top_blocks,
)

ENTRY = "b403e9"
FAULT = "python/tvm/s_tir/dlight/gpu/reduction.py", "Reduction._normalize"


@declines(REDUCTION_LAYOUT)
def in_the_order_of_memory(rule: Any, sch: Any, info: Any, access: Any) -> bool:
    order = [term.source.source for term in access.args]
    for kind in (tirx.IterVar.DataPar, tirx.IterVar.CommReduce):
        extents = {axis.var: axis.dom.extent for axis in long_axes(sch.get(info.block_rv), kind)}
        if has_constant_outside_sum([extents[var] for var in order if var in extents]):
            return True
    return False


@declines(GEMV_SCHEDULE)
def in_a_product(rule: Any, sch: Any, target: Any, block: Any, *_: Any) -> bool:
    return has_constant_outside_sum([axis.dom.extent for axis in gemv_axes(sch, block)])


@declines("gpu.general_reduction:GeneralReduction.apply")
def in_any_stage(rule: Any, func: Any, *_: Any) -> bool:
    return any(
        has_constant_outside_sum(long_extents(block, kind))
        for block in filter(is_reducing, top_blocks(func))
        for kind in (tirx.IterVar.DataPar, tirx.IterVar.CommReduce)
    )
