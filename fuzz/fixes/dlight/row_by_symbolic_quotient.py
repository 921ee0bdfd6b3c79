"""GeneralReduction assumes that `compute_at` finds the one row that a block of threads needs.

It does not where the row is a quotient by a symbolic length, as after group_norm's inlined reshape.
The reduction then cannot be bound to threads.
"""

from typing import Any

from tvm import tirx

from fuzz.fixes.dlight._rules import declines, inlined_stages, reads_from, top_blocks
from fuzz.fixes.kit import nodes

ENTRY = "761c01"
FAULT = "python/tvm/s_tir/dlight/gpu/general_reduction.py", "GeneralReduction.apply"


@declines("gpu.general_reduction:GeneralReduction.apply")
def finds_its_row_by_division(rule: Any, func: Any, *_: Any) -> bool:
    extents = (axis.dom.extent for block in top_blocks(func) for axis in block.iter_vars)
    if all(isinstance(extent, tirx.IntImm) for extent in extents):
        return False
    stages = inlined_stages(func)
    return any(
        not isinstance(quotient.b, tirx.IntImm)
        for last in stages[-1:]
        for read in reads_from(last, stages[:-1])
        for axis in read.region
        for quotient in nodes(axis.min, tirx.FloorDiv)
    )
