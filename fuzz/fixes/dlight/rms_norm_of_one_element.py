"""RMSNorm expects two loops around its first stage, and a tensor of one element leaves it one."""

from typing import Any

from fuzz.fixes.dlight._rules import declines, long_axes, rms_norm_stages

ENTRY = "54dde6"
FAULT = "python/tvm/s_tir/dlight/gpu/rmsnorm.py", "RMSNorm.apply"


@declines("gpu.rmsnorm:RMSNorm.apply")
def has_no_long_axis(rule: Any, func: Any, *_: Any) -> bool:
    return any(not long_axes(stage) for stage in rms_norm_stages(func)[:1])
