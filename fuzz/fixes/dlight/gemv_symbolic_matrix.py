"""GEMV checks that the vector's size is constant, then caches its first operand in shared memory.

That can be the matrix, whose rows may be of symbolic length.
"""

from typing import Any

from tvm import tirx

from fuzz.fixes.dlight._rules import long_extents
from fuzz.fixes.kit import around

ENTRY = "d95a6a"
FAULT = "python/tvm/s_tir/dlight/gpu/gemv.py", "GEMV.sch_inner_reduction"


def _cached(schedule: Any, block: Any) -> Any:
    return schedule.get(block).reads[0].source


def _caches_unknown_size(
    _: Any, schedule: Any, __: Any, block: Any, vectors: Any, *___: Any
) -> bool:
    def is_constant(buffer: Any) -> bool:
        return all(isinstance(extent, tirx.IntImm) for extent in buffer.shape)

    # Only a fixed number of rows is cached, so their count may be symbolic.
    depth = long_extents(schedule.get(block), tirx.IterVar.CommReduce)
    if all(isinstance(extent, tirx.IntImm) for extent in depth):
        return False
    return all(map(is_constant, vectors)) and not is_constant(_cached(schedule, block))


@around("tvm.s_tir.dlight.gpu.gemv:GEMV.sch_inner_reduction", when=_caches_unknown_size)
def checking_what_is_cached(
    usual: Any, rule: Any, schedule: Any, target: Any, block: Any, _: Any, *rest: Any
) -> Any:
    return usual(rule, schedule, target, block, [_cached(schedule, block)], *rest)
