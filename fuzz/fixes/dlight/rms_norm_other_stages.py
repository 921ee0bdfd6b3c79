"""RMSNorm takes any function with an rsqrt block for exactly the stages of a lone rms_norm.

A fused neighbour breaks it, and so does an rsqrt of any other kind.
"""

import itertools
from typing import Any

from tvm import tirx

from fuzz.fixes.dlight._rules import declines, rms_norm_stages, top_blocks, was_a_reduction

ENTRY = "a26884"
FAULT = "python/tvm/s_tir/dlight/gpu/rmsnorm.py", "RMSNorm.apply"


@declines("gpu.rmsnorm:RMSNorm.apply")
def is_something_else(rule: Any, func: Any, *_: Any) -> bool:
    stages = rms_norm_stages(func)
    # It expects the squares, their sum, the rsqrt and the scaling.
    sums = [n for n, block in enumerate(stages) if was_a_reduction(block)]
    return bool(stages) and ((len(stages), sums) != (4, [1]) or _casts_twice(func, stages))


def _casts_twice(func: Any, stages: list[Any]) -> bool:
    """Once it has inlined one cast into the next, it no longer knows that for a cast."""
    runs = itertools.groupby(top_blocks(func), lambda block: any(map(block.same_as, stages)))
    inlined = (blocks for is_stage, blocks in runs if not is_stage)
    return any(sum(isinstance(each.body.value, tirx.Cast) for each in run) > 1 for run in inlined)
