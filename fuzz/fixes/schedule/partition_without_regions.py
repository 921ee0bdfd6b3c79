"""loop_partition wraps its parts in blocks that declare no reads or writes.

Later primitives see no dependence on them, so compute_at moves their producer behind them.
"""

from typing import Any

from tvm.ir import TensorRegion
from tvm.s_tir.analysis import get_sblock_read_write_region

from fuzz.fixes.kit import after_in_place, nodes
from fuzz.fixes.schedule._editing import replace_block, scope_sref

ENTRY = "42e750"
FAULT = "src/s_tir/schedule/primitive/loop_transformation.cc", "LoopPartition"


@after_in_place("tvm.s_tir.schedule.schedule:Schedule.loop_partition")
def declaring_regions(parts: Any, schedule: Any, *_: Any, **__: Any) -> bool:
    wrappers = [scope_sref(schedule.get_sref(each)) for each in parts]
    common = scope_sref(wrappers[0])
    if common.stmt.writes:
        return False
    buffers = {each.source: each.source for each in nodes(common.stmt, TensorRegion)}
    for sref in (*wrappers, common):
        reads, writes = get_sblock_read_write_region(sref.stmt, buffers)
        replace_block(schedule, sref, reads=reads, writes=writes)
    # A scope's dependences are worked out when its block is replaced.
    replace_block(schedule, scope_sref(common))
    return True
