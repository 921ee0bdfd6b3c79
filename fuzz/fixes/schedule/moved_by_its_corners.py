"""reverse_compute_at finds a block's turns from the two ends of the region that it is to read.

Where an index joins two axes, as `j * 2 + k` does, that can leave out turns. This leaves the block
where it is.
"""

from typing import Any

from fuzz.fixes.kit import around
from fuzz.fixes.schedule._editing import (
    block_sref,
    loops_around,
    realisation,
    tried,
    variables_under,
)
from fuzz.fixes.schedule._points import points_visited

ENTRY = "8737bd"
FAULT = "src/s_tir/schedule/primitive/compute_at.cc", "InverseAffineIterMap"


def _turns_of(schedule: Any, block: Any) -> set[int]:
    sref = block_sref(schedule, block)
    return {*points_visited({}, 1, realisation(sref), loops_around(sref)).tolist()}


def _loses_turns(schedule: Any, block: Any, *rest: Any, **options: Any) -> bool:
    moved = block_sref(schedule, block).stmt
    axes = {each.var for each in moved.iter_vars}
    indices = (each.min for read in moved.reads for each in read.region)
    if not any(len(variables_under(each) & axes) > 1 for each in indices):
        return False
    trial = tried("reverse_compute_at", schedule, block, *rest, **options)
    try:
        return trial is not None and not _turns_of(trial, block) >= _turns_of(schedule, block)
    except LookupError:
        return False


@around("tvm.s_tir.schedule.schedule:Schedule.reverse_compute_at", when=_loses_turns)
def left_in_place(*_: Any, **__: Any) -> None:
    return None
