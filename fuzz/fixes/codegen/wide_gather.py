"""A gather of more than four lanes is printed as if each lane were a member of its CUDA vector.

Such vectors pack several lanes into a member. Eight int8 elements are printed as one int, and
assigned to an int2.
"""

from typing import Any

from tvm.ir import TensorLoad

from fuzz.fixes.codegen._kernels import lanes_of
from fuzz.fixes.codegen._vectors import has_cuda_type, is_one_access, lane_by_lane

ENTRY = "1b820f"
FAULT = "src/backend/cuda/codegen/codegen_cuda.cc", "CodeGenCUDA::PrintVecElemLoadExpr"


@lane_by_lane
def gathers_packed_lanes(node: Any) -> bool:
    is_wide = isinstance(node, TensorLoad) and lanes_of(node) > 4
    return is_wide and not is_one_access(node) and has_cuda_type(node.indices[0])
