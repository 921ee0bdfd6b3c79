"""CompactBufferAllocation cannot bound an index that divides by the buffer's symbolic extent.

The GPU scan has such indices. The pass either takes the divisor for 0 and fails, or puts the
division in the buffer's new size. That is outside the test for an empty axis, so the host divides
by zero.
"""

from typing import Any

from tvm import s_tir, tirx

from fuzz.fixes.kit import around_pass, buffer_of, nodes
from fuzz.fixes.tir._statements import (
    allocated_buffers,
    compacted_but_for,
    loads_and_stores,
    prim_functions,
    thread_launches,
    variables_in,
)

ENTRY = "7794c6"
FAULT = "src/s_tir/transform/compact_buffer_region.cc", "BufferAccessRegionCollector"


def _unbounded(mod: Any) -> set[Any]:
    """Only what the host allocates. A kernel's own buffers need their compaction."""
    found = set()
    for function in prim_functions(mod).values():
        made = {each for block in nodes(function, s_tir.SBlock) for each in block.alloc_buffers}
        made = {each for each in made if each.scope() == "global" and variables_in(*each.shape)}
        if not (made and (launches := thread_launches(function))):
            continue
        for inside in (*launches, *nodes(function, tirx.For)):
            made.difference_update(allocated_buffers(inside))
        for access in loads_and_stores(function):
            if (buffer := buffer_of(access)) in made:
                divisions = nodes(access.indices, (tirx.FloorDiv, tirx.FloorMod))
                if variables_in(*(each.b for each in divisions)) & variables_in(*buffer.shape):
                    found.add(buffer)
    return found


@around_pass("tvm.s_tir.transform:CompactBufferAllocation", when=_unbounded)
def keep_whole(compact: Any, mod: Any) -> Any:
    return compacted_but_for(_unbounded(mod), compact, mod)
