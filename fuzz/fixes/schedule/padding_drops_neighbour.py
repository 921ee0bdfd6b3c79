"""decompose_padding rebuilds the loops around its block as if they held nothing else.

Any other block in them, such as the copy that writes the result back, is deleted.
"""

from typing import Any

from tvm import tirx

from fuzz.fixes.kit import around
from fuzz.fixes.schedule._editing import block_sref, loops_around
from fuzz.fixes.schedule._fission import alone_in

ENTRY = "c7ade8"
FAULT = "src/s_tir/schedule/primitive/decompose_padding.cc", "CreateInBoundBlock"


def _is_rebuilt_with_others(schedule: Any, block: Any, loop: Any) -> bool:
    """TVM looks for neighbours in every loop but the one that it is given."""
    given, loops = schedule.get(loop), loops_around(block_sref(schedule, block))
    shared = [each for each in loops if isinstance(each.body, tirx.SeqStmt)]
    return bool(shared) and shared[-1].same_as(given)


@around("tvm.s_tir.schedule.schedule:Schedule.decompose_padding", when=_is_rebuilt_with_others)
def in_its_own_loops(decompose: Any, schedule: Any, block: Any, loop: Any) -> Any:
    with alone_in(schedule, block_sref(schedule, block), schedule.get(loop)):
        return decompose(schedule, block, loop)
