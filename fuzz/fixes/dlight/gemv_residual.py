"""GEMV makes every reader of an operand use its cached copy, and moves that copy under a loop.

`compute_at` refuses if the epilogue reads the operand too, as a residual connection does.
"""

from typing import Any

from fuzz.fixes.dlight._rules import GEMV_SCHEDULE
from fuzz.fixes.kit import around
from fuzz.fixes.tir._sblocks import accessed_buffer

ENTRY = "bf0cd7"
FAULT = "python/tvm/s_tir/dlight/gpu/gemv.py", "GEMV.sch_inner_reduction"


class _CachingForOneBlock:
    def __init__(self, sch: Any) -> None:
        self._sch = sch

    def __getattr__(self, name: str) -> Any:
        return getattr(self._sch, name)

    def cache_read(self, block: Any, **options: Any) -> Any:
        return self._sch.cache_read(block, **options, consumer_blocks=[block])


def _epilogue_reads_an_operand(
    rule: Any, sch: Any, target: Any, block: Any, _: Any, epilogue: Any
) -> bool:
    if epilogue is None:
        return False
    cached = {accessed_buffer(region) for region in sch.get(block).reads[:2]}
    return any(accessed_buffer(region) in cached for region in sch.get(epilogue.block_rv).reads)


@around(f"tvm.s_tir.dlight.{GEMV_SCHEDULE}", when=_epilogue_reads_an_operand)
def cache_for_the_product(schedule: Any, rule: Any, sch: Any, *rest: Any) -> Any:
    return None if schedule(rule, _CachingForOneBlock(sch), *rest) is None else sch
