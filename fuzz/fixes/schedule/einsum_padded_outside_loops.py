"""pad_einsum pads an operand before the loops, and unpads the result after them.

It does so even where compute_at has put the producer or the consumer inside them.
"""

from typing import Any

from tvm import tirx

from fuzz.fixes.kit import around
from fuzz.fixes.schedule._editing import block_sref, loops_around
from fuzz.fixes.schedule._fission import alone_in, handed_over_in_loops

ENTRY = "01e653"
FAULT = "src/s_tir/schedule/primitive/pad_einsum.cc", "PadEinsum"


def _pads_among_others(schedule: Any, block: Any, padding: list[int]) -> bool:
    sref = block_sref(schedule, block)
    extents = (each.dom.extent for each in sref.stmt.iter_vars)
    return any(handed_over_in_loops(sref)) and any(
        not isinstance(extent, tirx.IntImm) or extent.value % factor
        for extent, factor in zip(extents, padding, strict=False)
        if factor > 1
    )


@around("tvm.s_tir.schedule.schedule:Schedule.pad_einsum", when=_pads_among_others)
def in_its_own_loops(pad: Any, schedule: Any, block: Any, padding: list[int]) -> None:
    sref = block_sref(schedule, block)
    with alone_in(schedule, sref, loops_around(sref)[0]):
        pad(schedule, block, padding)
