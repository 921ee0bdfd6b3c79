"""An index with `|`, `^` or `~` in it may be bounded by the whole range of int32.

CompactBufferAllocation then fails to hold the extent of that range in an int32.
"""

from typing import Any

from tvm import tirx

from fuzz.fixes.kit import buffer_of, nodes, rescue_pass
from fuzz.fixes.tir._statements import compacted_but_for, loads_and_stores, prim_functions

ENTRY = "354704"
FAULT = "src/sym/int_set.cc", "IntervalSetEvaluator"

_BITWISE = (tirx.BitwiseOr, tirx.BitwiseXor, tirx.BitwiseNot)


@rescue_pass("tvm.s_tir.transform:CompactBufferAllocation", error="exceeds range of int32")
def with_those_buffers_whole(run: Any, mod: Any) -> Any:
    accesses = (each for f in prim_functions(mod).values() for each in loads_and_stores(f))
    buffers = {buffer_of(each) for each in accesses if nodes(each.indices, _BITWISE)}
    return compacted_but_for(buffers, run, mod)
