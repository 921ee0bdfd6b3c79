"""Matmul inlines each stage that feeds its last, even one that writes the kernel's output.

FuseTIR makes such a stage where a product's epilogue ends in a call that works in place.
"""

from typing import Any

from fuzz.fixes.dlight._rules import declines, reads_from, top_blocks

ENTRY = "761ee6"
FAULT = "python/tvm/s_tir/dlight/gpu/matmul.py", "auto_inline_consumer_chain"


@declines("gpu.matmul:Matmul.apply")
def updates_an_earlier_stage(rule: Any, func: Any, *_: Any) -> bool:
    blocks = top_blocks(func)
    return any(
        block.init is None
        and any(
            own.same_as(earlier)
            for own in reads_from(block, [block])
            for earlier in reads_from(block, blocks[:n])
        )
        for n, block in enumerate(blocks)
    ) and any(block.init is not None for block in blocks)
