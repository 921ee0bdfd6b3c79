"""LowerAutoCopy looks up a missing key for a copy with an axis of extent 1, such as that of a row.

It skips such axes of the region, but not their loops, and so pairs the others wrongly.
"""

from typing import Any

from fuzz.fixes.kit import before_pass
from fuzz.fixes.tir._statements import as_written

ENTRY = "f2d659"
FAULT = "src/s_tir/transform/memhammer_coalesce.cc", "InverseMapping::Rewrite"


@before_pass("tvm.s_tir.transform:LowerAutoCopy")
def copy_plainly(function: Any) -> Any:
    return as_written(function, lambda is_copy, units: is_copy and units != sorted(units))
