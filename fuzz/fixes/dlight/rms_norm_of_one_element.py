"""RMSNorm expects two loops around its first stage, and rows of one element can leave it one."""

from typing import Any

from fuzz.fixes.dlight._rules import declines, rms_norm_stages
from fuzz.fixes.tir._sblocks import is_literally

ENTRY = "54dde6"
FAULT = "python/tvm/s_tir/dlight/gpu/rmsnorm.py", "RMSNorm.apply"


@declines("gpu.rmsnorm:RMSNorm.apply")
def has_short_rows(rule: Any, func: Any, *_: Any) -> bool:
    stages = rms_norm_stages(func)
    is_fused = len(stages) == 4 and len(stages[2].iter_vars) > 1
    return is_fused and is_literally(stages[0].iter_vars[-1].dom.extent, 1)
