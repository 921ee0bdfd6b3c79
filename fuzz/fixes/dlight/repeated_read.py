"""dlight's analysis takes every region that a block reads for a single point.

Two reads of one buffer, as in `x @ x.T`, make one region that spans them.
"""

from typing import Any

import tvm

from fuzz.fixes.kit import around
from fuzz.fixes.tir._sblocks import is_literally

ENTRY = "0e682d"
FAULT = (
    "python/tvm/s_tir/dlight/analysis/common_analysis.py",
    "collect_block_iter_vars_used_in_access_region",
)


@around(
    "tvm.s_tir.dlight.analysis.common_analysis:collect_block_iter_vars_used_in_access_region",
    when=lambda block, region: not all(is_literally(axis.extent, 1) for axis in region),
)
def of_both_bounds(collect: Any, block: Any, region: Any) -> Any:
    bounds = [bound for axis in region for bound in (axis.min, axis.extent)]
    return collect(block, [tvm.ir.Range.from_min_extent(bound, 1) for bound in bounds])
