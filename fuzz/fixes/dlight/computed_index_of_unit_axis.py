"""`compute_at` asserts that an axis which is written at a constant index is read at that constant.

The gradient of max_pool2d reads an axis of extent 1 at a computed index, and GeneralReduction does
not decline it.
"""

from itertools import takewhile
from typing import Any

from tvm import tirx

from fuzz.fixes.dlight._rules import declines, inlined_stages, is_reducing, reads_from, top_blocks
from fuzz.fixes.kit import nodes
from fuzz.fixes.tir._sblocks import accessed_buffer, is_literally

ENTRY = "442930"
FAULT = "src/s_tir/schedule/primitive/compute_at.cc", "UpdateBlockVarDomainDimwise"


def _computed_by(blocks: list[Any]) -> set[Any]:
    """The variables of those indices."""
    return {
        variable
        for n, block in enumerate(blocks)
        for read in reads_from(block, filter(is_reducing, blocks[:n]))
        for axis, extent in zip(read.region, accessed_buffer(read).shape, strict=True)
        if is_literally(extent, 1) and not isinstance(axis.min, tirx.IntImm | tirx.Var)
        for variable in nodes(axis.min, tirx.Var)
    }


@declines("gpu.general_reduction:GeneralReduction.apply")
def reads_unit_axis_by_index(rule: Any, func: Any, *_: Any) -> bool:
    if not _computed_by(top_blocks(func)):
        return False
    stages = inlined_stages(func)
    if not (variables := _computed_by(stages)):
        return False
    # An index that is the same for a whole block of threads is a single point, and proved to be 0.
    rows = len([*takewhile(lambda axis: axis.iter_type == axis.DataPar, stages[0].iter_vars)])
    return not variables <= {axis.var for axis in stages[-1].iter_vars[:-1][:rows]}
