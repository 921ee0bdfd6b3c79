"""RMSNorm expects two loops around its first stage, and rows of one element can leave it one."""

from typing import Any

from fuzz.fixes.dlight._rules import declines, long_axes, rms_norm_stages

ENTRY = "54dde6"
FAULT = "python/tvm/s_tir/dlight/gpu/rmsnorm.py", "RMSNorm.apply"


@declines("gpu.rmsnorm:RMSNorm.apply")
def has_short_rows(rule: Any, func: Any, *_: Any) -> bool:
    stages = rms_norm_stages(func)
    if len(stages) != 4 or len(stages[2].iter_vars) < 2:
        return False
    axes = long_axes(stages[0])
    return len(axes) < 2 and not any(each.same_as(stages[0].iter_vars[-1]) for each in axes)
