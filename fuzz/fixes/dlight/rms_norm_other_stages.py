"""RMSNorm takes any function with an rsqrt block for exactly the stages of a lone rms_norm.

A fused neighbour breaks it, and so does an rsqrt of any other kind.
"""

from typing import Any

from fuzz.fixes.dlight._rules import declines, rms_norm_stages, was_a_reduction

ENTRY = "a26884"
FAULT = "python/tvm/s_tir/dlight/gpu/rmsnorm.py", "RMSNorm.apply"


@declines("gpu.rmsnorm:RMSNorm.apply")
def is_something_else(rule: Any, func: Any, *_: Any) -> bool:
    stages = rms_norm_stages(func)
    # It expects the squares, their sum, the rsqrt and the scaling.
    sums = [n for n, block in enumerate(stages) if was_a_reduction(block)]
    return bool(stages) and (len(stages), sums) != (4, [1])
