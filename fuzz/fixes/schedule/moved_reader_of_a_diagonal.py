"""reverse_compute_at joins the ranges that two indices allow one axis, where it should cut them.

So a block that reads `t[i, i]` also runs on elements that are not made yet. This leaves it where it
is.
"""

from typing import Any

from tvm import tirx

from fuzz.fixes.kit import around
from fuzz.fixes.schedule._editing import block_sref, tried

ENTRY = "cffabb"
FAULT = "src/s_tir/schedule/primitive/compute_at.cc", "UpdateBlockVarDomainDimwise"


def _reads_a_diagonal(schedule: Any, block: Any, *rest: Any, **options: Any) -> bool:
    reads = block_sref(schedule, block).stmt.reads
    bare = ([each.min for each in r.region if isinstance(each.min, tirx.Var)] for r in reads)
    has_one = any(len({*indices}) < len(indices) for indices in bare)
    return has_one and tried("reverse_compute_at", schedule, block, *rest, **options) is not None


@around("tvm.s_tir.schedule.schedule:Schedule.reverse_compute_at", when=_reads_a_diagonal)
def left_where_it_is(*_: Any, **__: Any) -> None:
    return None
