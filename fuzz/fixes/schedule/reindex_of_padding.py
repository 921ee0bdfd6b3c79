"""reindex copies all that its block's axes span, with no guard.

So it goes outside the buffer where the block has a predicate, or a padded read.
"""

from typing import Any

from fuzz.fixes.kit import after_in_place
from fuzz.fixes.schedule._editing import guard_the_copy

ENTRY = "1f9922"
FAULT = "src/s_tir/schedule/primitive/cache_read_write.cc", "MakeReIndexStage"


@after_in_place("tvm.s_tir.schedule.schedule:Schedule.reindex")
def inside_both_buffers(copy: Any, schedule: Any, *_: Any, **__: Any) -> bool:
    return guard_the_copy(schedule, schedule.get_sref(copy))
