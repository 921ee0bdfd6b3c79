"""Transpose assumes that it can inline every block ahead of the transposition.

It does not decline when one of them is a reduction, or gives a result of the function.
"""

from typing import Any

from fuzz.fixes.dlight._rules import around_transposition, declines, was_a_reduction
from fuzz.fixes.tir._sblocks import accessed_buffer

ENTRY = "95b91e"
FAULT = "python/tvm/s_tir/dlight/gpu/transpose.py", "Transpose.apply"


@declines("gpu.transpose:Transpose.apply")
def follows_what_must_stay(rule: Any, func: Any, *_: Any) -> bool:
    before = around_transposition(func)[0]
    temporary = set(func.body.block.alloc_buffers) if before else set()
    return any(
        was_a_reduction(block)
        or any(accessed_buffer(write) not in temporary for write in block.writes if block.reads)
        for block in before
    )
