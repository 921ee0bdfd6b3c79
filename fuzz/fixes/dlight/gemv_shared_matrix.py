"""GEMV checks that the vector fits in shared memory, and then puts its first operand there.

In `matrix @ vector` that is 16 rows of the matrix, which may exceed the 48 KiB of static shared
memory, alone or with the buffer of the reduction across threads.
"""

import math
from typing import Any

from tvm import tirx
from tvm.s_tir import dlight

from fuzz.fixes.dlight._rules import GEMV_SCHEDULE, gemv_tile, long_extents
from fuzz.fixes.kit import around
from fuzz.fixes.tir._sblocks import accessed_buffer

ENTRY = "c3ed04"
FAULT = "python/tvm/s_tir/dlight/gpu/gemv.py", "GEMV.sch_inner_reduction"


def _rows_do_not_fit(rule: Any, sch: Any, target: Any, block: Any, vectors: Any, _: Any) -> bool:
    product = sch.get(block)
    first = accessed_buffer(product.reads[0])
    depth = long_extents(product, tirx.IterVar.CommReduce)
    if (
        len(vectors) != 1
        or first.same_as(vectors[0])
        or not all(isinstance(n, tirx.IntImm) for n in depth)
    ):
        return False
    tile = rows = gemv_tile(sch, target, block)
    if tile > 1:
        rows = min(tile, math.prod(map(int, long_extents(product, tirx.IterVar.DataPar))))
    cache = rows * math.prod(map(int, depth)) * dlight.base.get_bytes(first.dtype)
    sums = tile * 64 * dlight.base.get_bytes(accessed_buffer(product.writes[0]).dtype)
    return bool(cache + sums > int(target.attrs.get("max_shared_memory_per_block", 48 * 1024)))


@around(f"tvm.s_tir.dlight.{GEMV_SCHEDULE}", when=_rows_do_not_fit)
def not_in_shared_memory(
    schedule: Any, rule: Any, sch: Any, target: Any, block: Any, _: Any, epilogue: Any
) -> Any:
    # GEMV only measures these buffers, and does without the cache if a size is unknown.
    unknown = tirx.decl_buffer([tirx.Var("size", "int64")], "int8")
    return schedule(rule, sch, target, block, [unknown], epilogue)
