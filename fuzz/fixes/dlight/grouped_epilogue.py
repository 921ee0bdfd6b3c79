"""Reduction spreads a tile over its threads in one way for the sums and another for the epilogue.

They differ where an outer spatial axis is split, as in a grouped transposed convolution. A thread
then reads local sums that it never wrote. It shows once the reduction across threads is lowered.
"""

from typing import Any

from tvm.s_tir import dlight

from fuzz.fixes.kit import around

ENTRY = "650f9b"
FAULT = "python/tvm/s_tir/dlight/gpu/reduction.py", "Reduction._sch_inner_spatial"


def _splits_an_outer_axis(
    rule: Any, sch: Any, target: Any, block: Any, innermost: Any, *rest: Any
) -> bool:
    factor, epilogue, order, split = rest
    threads = dlight.gpu.reduction._suggest_inner_spatial_tx(innermost)
    return bool(factor and epilogue and threads > 1 and split != len(order) - 1)


@around("tvm.s_tir.dlight.gpu.reduction:Reduction._sch_inner_spatial", when=_splits_an_outer_axis)
def through_shared_memory(
    schedule: Any, rule: Any, sch: Any, target: Any, block: Any, *rest: Any
) -> None:
    schedule(rule, sch, target, block, *rest)
    sch.set_scope(block, 0, "shared")
