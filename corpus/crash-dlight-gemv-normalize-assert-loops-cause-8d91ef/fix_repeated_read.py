"""Lets dlight analyse a block that reads one buffer in two places, such as `x @ x.T`.

The two reads make one region that spans them, and the analysis asserts that each is a point.
"""

import sys
from typing import Any

from tvm import s_tir, te
from tvm.s_tir.dlight.analysis import common_analysis

_NAME = "collect_block_iter_vars_used_in_access_region"


def is_needed() -> bool:
    x = te.placeholder((2, 2))
    y = te.compute(x.shape, lambda i, j: x[i, j] + x[j, i], name="y")
    schedule = s_tir.Schedule(te.create_prim_func([x, y]))
    try:
        common_analysis.detect_dominant_read(schedule.get(schedule.get_sblock("y")))
    except AssertionError:
        return True
    return False


def apply() -> None:
    for name, module in list(sys.modules.items()):
        if name.startswith("tvm.s_tir.dlight") and hasattr(module, _NAME):
            setattr(module, _NAME, _used_in)


def _used_in(block: Any, region: Any) -> set[Any]:
    used = set()
    for axis in region:
        used |= common_analysis.collect_vars_used_in_prim_expr(axis.min)
        used |= common_analysis.collect_vars_used_in_prim_expr(axis.extent)
    return used & {each.var for each in block.iter_vars}


if is_needed():
    apply()
