"""GEMV accepts a product whose spatial axes are all batch axes.

It then asserts that there is another, where it should decline. So does LowBatchGEMV.
"""

from typing import Any

from tvm import tirx

from fuzz.fixes.dlight._rules import declines, long_axes, variables_of_region

ENTRY = "18f9fd"
FAULT = "python/tvm/s_tir/dlight/analysis/gemv.py", "normalize"


@declines("analysis.gemv:normalize")
@declines("gpu.low_batch_gemv:normalize")
def has_only_batch_axes(sch: Any, info: Any) -> bool:
    block = sch.get(info.block_rv)
    spatial = {axis.var for axis in long_axes(block, tirx.IterVar.DataPar)}
    return all(spatial <= variables_of_region(region) for region in block.reads)
