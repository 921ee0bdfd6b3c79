"""Transpose takes the block before a transposition for an elementwise prologue with an operand.

An opaque sort declares no reads, and a block that fills a tensor has none.
"""

from typing import Any

from fuzz.fixes.dlight._rules import around_transposition, declines

ENTRY = "503b99"
FAULT = "python/tvm/s_tir/dlight/gpu/transpose.py", "Transpose.apply"


@declines("gpu.transpose:Transpose.apply")
def prologue_reads_nothing(rule: Any, func: Any, *_: Any) -> bool:
    before = around_transposition(func)[0]
    return bool(before) and not before[-1].reads
