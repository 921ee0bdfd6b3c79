"""GEMV caches its first two operands, whatever they are.

A scalar's cache has no loops, so the kernel's own loops are picked to be fused and split.
"""

from typing import Any

from fuzz.fixes.dlight._rules import GEMV_SCHEDULE, declines

ENTRY = "e71bcc"
FAULT = "python/tvm/s_tir/dlight/gpu/gemv.py", "GEMV.sch_inner_reduction"


@declines(GEMV_SCHEDULE)
def would_cache_a_scalar(rule: Any, sch: Any, target: Any, block: Any, *_: Any) -> bool:
    return any(not read.region for read in sch.get(block).reads[:2])
