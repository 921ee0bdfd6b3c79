"""`split` puts its guard on the blocks, below any `if` that lies between them and the loop.

The condition is then evaluated in the surplus threads too. After dlight's Fallback, the kernel that
appends to the KV cache reads past the end of position_map.
"""

from typing import Any

import tvm_ffi
from tvm import s_tir, tirx

from fuzz.fixes.dlight._rules import bound_loop
from fuzz.fixes.kit import after, nodes, rewrite
from fuzz.fixes.tir._sblocks import BufferRead, is_literally, sblocks

ENTRY = "c3fb3c"
FAULT = "src/s_tir/schedule/primitive/loop_transformation.cc", "Split"


def _guarded(loop: Any) -> Any:
    branch = loop.body
    if loop.thread_binding is None or not isinstance(branch, tirx.IfThenElse):
        return loop
    guards = [each.predicate for each in nodes(branch, sblocks.SBlockRealize)]
    if not guards or is_literally(guards[0], 1) or not nodes(branch.condition, BufferRead):
        return loop
    if not all(tvm_ffi.structural_equal(guards[0], each) for each in guards):
        return loop
    body = tirx.IfThenElse(guards[0], branch, None)
    return bound_loop(
        loop.loop_var, loop.extent, loop.thread_binding.thread_tag, body, loop.annotations
    )


@after("tvm.s_tir.dlight.gpu.fallback:Fallback.apply")
def guard_first(schedule: Any, rule: Any, func: Any, *_: Any) -> Any:
    if schedule is None or not nodes(func, tirx.IfThenElse):
        return schedule
    scheduled = schedule.mod["main"]
    guarded = rewrite(scheduled, tirx.For, _guarded)
    return schedule if guarded is scheduled else s_tir.Schedule(guarded)
