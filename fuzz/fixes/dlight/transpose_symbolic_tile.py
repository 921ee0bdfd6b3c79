"""Transpose caches a tile of its operand in shared memory, even along an axis of symbolic length.

CompactBufferAllocation cannot prove that the axis is as long as the tile, so the cache's size stays
symbolic, and the code generator refuses it.
"""

from typing import Any

from tvm import tirx

from fuzz.fixes.dlight._rules import (
    around_transposition,
    declines,
    has_conditional_extent,
    long_extents,
)

ENTRY = "new"
FAULT = "python/tvm/s_tir/dlight/gpu/transpose.py", "Transpose.apply"


@declines("gpu.transpose:Transpose.apply")
def has_symbolic_axis(rule: Any, func: Any, *_: Any) -> bool:
    _before, block, _after = around_transposition(func)
    extents = [] if block is None else long_extents(block, tirx.IterVar.DataPar)
    is_symbolic = not all(isinstance(extent, tirx.IntImm) for extent in extents)
    # With a conditional extent the rule fails sooner, for another cause.
    return len(extents) == 2 and is_symbolic and not has_conditional_extent(extents)
