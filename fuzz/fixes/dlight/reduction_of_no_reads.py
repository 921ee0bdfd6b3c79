"""Reduction asserts that its block reads a buffer, which a sum of inlined constants does not."""

from typing import Any

from fuzz.fixes.dlight._rules import declines, inlined_stages, top_blocks

ENTRY = "6061b4"
FAULT = "python/tvm/s_tir/dlight/gpu/reduction.py", "Reduction.apply"


@declines("gpu.reduction:Reduction.apply")
def reads_nothing(rule: Any, func: Any, *_: Any) -> bool:
    if all(block.reads for block in top_blocks(func)):
        return False
    return any(block.init is not None and not block.reads for block in inlined_stages(func)[:1])
