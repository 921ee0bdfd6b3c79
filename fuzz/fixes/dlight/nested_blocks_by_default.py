"""DefaultGPUSchedule expects one loop for each iterator of a block.

A reduction whose extent varies with the output position, as an adaptive pool's may, makes nested
blocks, which break that.
"""

from typing import Any

import tvm

from fuzz.fixes.dlight._rules import has_nested_blocks, with_a_kernel_per_nest
from fuzz.fixes.kit import before_pass

ENTRY = "d724c7"
FAULT = "src/s_tir/transform/default_gpu_schedule.cc", "ThreadBind"


@before_pass("tvm.s_tir.transform:DefaultGPUSchedule")
def bind_outer_loops(func: Any) -> Any:
    target = func.attrs.get("target") or tvm.target.Target.current()
    if "tirx.is_scheduled" in func.attrs or target is None or "gpu" not in target.keys:
        return func
    if not has_nested_blocks(func):
        return func
    return with_a_kernel_per_nest(func, target).with_attr("tirx.is_scheduled", True)
