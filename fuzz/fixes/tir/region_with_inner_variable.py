"""CompactBufferAllocation can leave an inner loop's variable in the bounds of a buffer's region.

It happens where a block's predicate holds that loop to one turn. Accesses outside the loop then use
the variable undefined, and NarrowDataType or SplitHostDevice fails.
"""

from typing import Any

import tvm_ffi
from tvm import s_tir, tirx

from fuzz.fixes.kit import nodes, redo_pass
from fuzz.fixes.tir._statements import (
    allocated_buffers,
    compacted_but_for,
    prim_functions,
    variables_in,
)

ENTRY = "12b4e7"
FAULT = "src/s_tir/transform/compact_buffer_region.cc", "NDIntSetEval"


@redo_pass("tvm.s_tir.transform:CompactBufferAllocation")
def keep_whole(result: Any, compact: Any, mod: Any) -> Any:
    if not _leaks(result) or _leaks(mod):
        return result
    every = {each for f in prim_functions(mod).values() for each in allocated_buffers(f)}
    leaking = {each for each in every if _leaks(compacted_but_for(every - {each}, compact, mod))}
    return compacted_but_for(leaking, compact, mod)


def _leaks(mod: Any) -> bool:
    """Whether a loop's variable is used outside the loop."""
    for function in prim_functions(mod).values():
        if allocated_buffers(function):
            variables = {loop.loop_var for loop in nodes(function, tirx.For)}
            if variables & _used_outside_their_loops(function.body):
                return True
    return False


def _used_outside_their_loops(body: Any) -> set[Any]:
    inside: list[Any] = []
    found = set()

    def enter(loop: Any, visitor: Any) -> None:
        inside.append(loop.loop_var)
        visitor.default_visit(loop)
        inside.pop()

    def note(store: Any, _: Any) -> None:
        found.update(variables_in(store).difference(inside))

    def note_shapes(block: Any, visitor: Any) -> None:
        shapes = (extent for each in block.alloc_buffers for extent in each.shape)
        found.update(variables_in(*shapes).difference(inside))
        visitor.default_visit(block)

    rules = (tirx.For, enter), (tirx.BufferStore, note), (s_tir.SBlock, note_shapes)
    tvm_ffi.structural_visit(body, list(rules))
    return found
