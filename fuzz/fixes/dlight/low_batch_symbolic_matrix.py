"""LowBatchGEMV assumes that the symbolic axis is the vector's.

Where it is the matrix's alone, the rule lists that loop both as the dynamic one and as a spatial
one, and `reorder` refuses.
"""

from typing import Any

from tvm import tirx

from fuzz.fixes.dlight._rules import declines, long_axes, variables_of_region

ENTRY = "af05a4"
FAULT = "python/tvm/s_tir/dlight/gpu/low_batch_gemv.py", "normalize"


@declines("gpu.low_batch_gemv:normalize")
def matrix_has_the_symbolic_axis(sch: Any, info: Any) -> bool:
    block = sch.get(info.block_rv)
    axes = {axis.var for axis in long_axes(block)}
    symbolic = {
        axis.var for axis in block.iter_vars if not isinstance(axis.dom.extent, tirx.IntImm)
    }
    used = [variables_of_region(read) for read in block.reads]
    matrix = max(used, key=lambda each: len(each & (axes - symbolic)))
    return symbolic <= matrix and not all(symbolic <= each for each in used)
