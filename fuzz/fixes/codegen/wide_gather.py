"""A gather of more than four lanes is printed as if each lane were a member of its CUDA vector.

Such vectors pack several lanes into a member. Eight int8 elements are printed as one int, and
assigned to an int2.
"""

from typing import Any

from fuzz.fixes.codegen._vectors import is_wide_gather, lane_by_lane

ENTRY = "1b820f"
FAULT = "src/backend/cuda/codegen/codegen_cuda.cc", "CodeGenCUDA::PrintVecElemLoadExpr"


@lane_by_lane
def gathers_packed_lanes(node: Any) -> bool:
    return is_wide_gather(node)
