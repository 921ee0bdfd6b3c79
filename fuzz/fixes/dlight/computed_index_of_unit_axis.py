"""`compute_at` asserts that an axis which is written at a constant index is read at that constant.

The gradient of max_pool2d reads an axis of extent 1 at a computed index, and GeneralReduction does
not decline it.
"""

from typing import Any

from tvm import tirx

from fuzz.fixes.dlight._rules import declines, inlined_stages, is_reducing, reads_from, top_blocks
from fuzz.fixes.kit import nodes
from fuzz.fixes.tir._sblocks import accessed_buffer, is_literally

ENTRY = "442930"
FAULT = "src/s_tir/schedule/primitive/compute_at.cc", "UpdateBlockVarDomainDimwise"


def _has_computed_index(blocks: list[Any]) -> bool:
    return any(
        is_literally(extent, 1)
        and not isinstance(axis.min, tirx.IntImm | tirx.Var)
        and nodes(axis.min, tirx.Var)
        for n, block in enumerate(blocks)
        for read in reads_from(block, filter(is_reducing, blocks[:n]))
        for axis, extent in zip(read.region, accessed_buffer(read).shape, strict=True)
    )


@declines("gpu.general_reduction:GeneralReduction.apply")
def reads_unit_axis_by_index(rule: Any, func: Any, *_: Any) -> bool:
    return _has_computed_index(top_blocks(func)) and _has_computed_index(inlined_stages(func))
