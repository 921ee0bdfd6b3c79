"""cache_read bounds two reads of one buffer together, and does not hold the result to its shape.

So the copy for `W[i, j]` and `W[j, k]` can read past the end of `W`.
"""

import math
from typing import Any

from fuzz.fixes.kit import after_in_place
from fuzz.fixes.legalize._helpers import constant_of
from fuzz.fixes.schedule._editing import guard_the_copy

ENTRY = "3c6e3c"
FAULT = "src/s_tir/schedule/primitive/cache_read_write.cc", "RelaxBufferRegion"


@after_in_place("tvm.s_tir.schedule.schedule:Schedule.cache_read")
def within_its_source(copy: Any, schedule: Any, block: Any, *_: Any, **__: Any) -> bool:
    sref = schedule.get_sref(copy)
    pairs = zip(sref.stmt.writes[0].source.shape, sref.stmt.reads[0].source.shape, strict=True)
    is_larger = any((constant_of(cache) or 0) > (constant_of(n) or math.inf) for cache, n in pairs)
    return is_larger and guard_the_copy(schedule, sref)
