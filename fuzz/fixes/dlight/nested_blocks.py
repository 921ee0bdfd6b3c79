"""Every dlight rule declines nested blocks, so they run on the host (apache/tvm#19520).

A reduction whose extent varies with the output position makes them: an adaptive pool whose windows
differ, or RoiAlign with no fixed sampling ratio. The host then follows device pointers.
"""

from typing import Any

from tvm import s_tir

from fuzz.fixes.dlight._rules import has_nested_blocks, with_a_kernel_per_nest
from fuzz.fixes.kit import after

ENTRY = "05e391"
FAULT = "python/tvm/s_tir/dlight/gpu/fallback.py", "Fallback.apply"


@after("tvm.s_tir.dlight.gpu.fallback:Fallback.apply")
def bind_outer_loops(schedule: Any, rule: Any, func: Any, target: Any, *_: Any) -> Any:
    if schedule is not None or not (rule.is_target_available(target) and has_nested_blocks(func)):
        return schedule
    return s_tir.Schedule(with_a_kernel_per_nest(func, target))
