"""Transpose makes every reader of its operand use the cached copy, and moves that under a loop.

`compute_at` refuses where the operand is read both transposed and as it is.
"""

from typing import Any

from fuzz.fixes.dlight._rules import around_transposition, declines
from fuzz.fixes.tir._sblocks import accessed_buffer

ENTRY = "6cc1a4"
FAULT = "python/tvm/s_tir/dlight/gpu/transpose.py", "Transpose.apply"


@declines("gpu.transpose:Transpose.apply")
def operand_has_another_reader(rule: Any, func: Any, *_: Any) -> bool:
    earlier, block, later = around_transposition(func)
    others = {accessed_buffer(read) for other in (*earlier, *later) for read in other.reads}
    return block is not None and accessed_buffer(block.reads[0]) in others
