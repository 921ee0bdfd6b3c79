"""RMSNorm fuses all but the last loop of each stage.

With one axis left unnormalised, the rsqrt stage has a single loop, and there is nothing to fuse.
"""

from typing import Any

from fuzz.fixes.dlight._rules import declines, rms_norm_stages

ENTRY = "bdcf3e"
FAULT = "python/tvm/s_tir/dlight/gpu/rmsnorm.py", "RMSNorm.apply"


@declines("gpu.rmsnorm:RMSNorm.apply")
def has_too_few_axes(rule: Any, func: Any, *_: Any) -> bool:
    stages = rms_norm_stages(func)
    return len(stages) == 4 and len(stages[2].iter_vars) < 2
