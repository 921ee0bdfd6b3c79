"""LowerAutoCopy segfaults on a copy of one element, as write_at makes under an innermost loop.

No loop is left of it, and FuseNestLoops takes the first of them.
"""

from typing import Any

from fuzz.fixes.kit import before_pass
from fuzz.fixes.tir._statements import as_written

ENTRY = "69ab20"
FAULT = "src/s_tir/transform/memhammer_coalesce.cc", "FuseNestLoops"


@before_pass("tvm.s_tir.transform:LowerAutoCopy")
def copy_plainly(function: Any) -> Any:
    return as_written(function, lambda is_copy, units: is_copy and all(units))
