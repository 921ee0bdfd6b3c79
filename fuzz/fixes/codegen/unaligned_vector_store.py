"""Consecutive lanes are stored through a pointer to a vector, wherever they start. Loads check.

A local cache that is compacted to whole rows of a fused loop starts them at any element.
"""

from typing import Any

from tvm import sym, tirx

from fuzz.fixes.codegen._kernels import lanes_of
from fuzz.fixes.codegen._vectors import is_one_access, lane_by_lane

ENTRY = "885d60"
FAULT = "src/target/source/codegen_c.cc", "CodeGenC::VisitStmt_(BufferStoreNode)"


@lane_by_lane
def starts_within_a_vector(node: Any) -> bool:
    if not (isinstance(node, tirx.BufferStore) and node.buffer.scope() != "global"):
        return False
    index = node.indices[0]
    if not (isinstance(index, tirx.Ramp) and is_one_access(node)):
        return False
    starts = sym.Analyzer().modular_set(index.base)
    return bool(starts.coeff % lanes_of(index) or starts.base % lanes_of(index))
