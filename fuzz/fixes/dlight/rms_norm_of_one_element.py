"""RMSNorm expects two loops around its first stage, and a tensor of one element leaves it one."""

from typing import Any

from fuzz.fixes.dlight._rules import declines, long_axes, rms_norm_stages

ENTRY = "54dde6"
FAULT = "python/tvm/s_tir/dlight/gpu/rmsnorm.py", "RMSNorm.apply"


@declines("gpu.rmsnorm:RMSNorm.apply")
def has_no_long_axis(rule: Any, func: Any, *_: Any) -> bool:
    stages = rms_norm_stages(func)
    return len(stages) == 4 and len(stages[2].iter_vars) > 1 and not long_axes(stages[0])
