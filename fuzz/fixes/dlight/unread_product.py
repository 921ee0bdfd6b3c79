"""Matmul takes every block after the product for its epilogue, which it will inline.

Once `x % 1` has become 0, nothing reads the product, and its buffer stays in global memory.
"""

from typing import Any

from fuzz.fixes.dlight._rules import declines, is_reducing, reads_from, top_blocks

ENTRY = "108575"
FAULT = ("python/tvm/s_tir/dlight/gpu/matmul.py", "Matmul.apply")


@declines("gpu.matmul:Matmul.apply")
def feeds_nothing(rule: Any, func: Any, *_: Any) -> bool:
    blocks = top_blocks(func)
    return any(
        is_reducing(block) and not any(reads_from(later, [block]) for later in blocks[n + 1 :])
        for n, block in enumerate(blocks[:-1])
        if all(region.source not in set(func.params) for region in block.writes)
    )
