"""GeneralReduction keeps each stage's results in shared memory, even a symbolic number of them.

It takes the first stage's leading axes for those of every stage. In attention with one query and
a symbolic depth they are not, so one block of threads holds a whole row.
"""

from typing import Any

from tvm import sym, tirx

from fuzz.fixes.dlight._rules import thread_axis_of
from fuzz.fixes.kit import after, nodes
from fuzz.fixes.tir._sblocks import accessed_buffer, sblocks

ENTRY = "58821d"
FAULT = "python/tvm/s_tir/dlight/gpu/general_reduction.py", "GeneralReduction.apply"


@after("tvm.s_tir.dlight.gpu.general_reduction:GeneralReduction.apply")
def unless_it_shares_such_a_row(schedule: Any, *_: Any) -> Any:
    return None if schedule is not None and _shares_such_a_row(schedule.mod["main"]) else schedule


def _shares_such_a_row(func: Any) -> bool:
    loops = nodes(func, tirx.For)
    counters = {loop.loop_var for loop in loops}
    unbounded = {
        loop.loop_var
        for loop in loops
        if not (isinstance(loop.extent, tirx.IntImm) or thread_axis_of(loop))
        and counters.isdisjoint(nodes(loop.extent, tirx.Var))
        and sym.Analyzer().const_int_bound(loop.extent).max_value >= 2**31 - 1
    }
    return bool(unbounded) and any(
        axis.iter_type == axis.DataPar and unbounded.intersection(nodes(value, tirx.Var))
        for each in nodes(func, sblocks.SBlockRealize)
        if any(accessed_buffer(region).scope() == "shared" for region in each.block.writes)
        for axis, value in zip(each.block.iter_vars, each.iter_values, strict=True)
    )
