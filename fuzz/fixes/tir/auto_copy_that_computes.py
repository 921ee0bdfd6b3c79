"""LowerAutoCopy takes every block that read_at or write_at has made for a bare copy.

reverse_compute_inline and compute_at can merge a stage into it, and leave its annotation. The pass
then refuses the block, or replaces the stage with a copy.
"""

from typing import Any

from fuzz.fixes.kit import before_pass
from fuzz.fixes.tir._statements import as_written

ENTRY = "8efeb9"
FAULT = "src/s_tir/transform/memhammer_lower_auto_copy.cc", "AutoCopyMutator::VisitStmt_"


@before_pass("tvm.s_tir.transform:LowerAutoCopy")
def compute_plainly(function: Any) -> Any:
    return as_written(function, lambda is_copy, units: not is_copy)
