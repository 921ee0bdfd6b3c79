"""A broadcast to more than four lanes gives the constructor one argument for each lane.

Such vectors pack several lanes into a member, so eight int8 zeros are printed as make_int2 with
eight arguments. Only the half types and int4 are packed first.
"""

from typing import Any

from tvm import tirx

from fuzz.fixes.codegen._kernels import element_of, lanes_of
from fuzz.fixes.codegen._vectors import has_cuda_type, lane_by_lane

ENTRY = "ee5f7b"
FAULT = "src/backend/cuda/codegen/codegen_cuda.cc", "CodeGenCUDA::VisitExpr_(BroadcastNode)"


@lane_by_lane
def broadcasts_to_packed_lanes(node: Any) -> bool:
    is_wide = isinstance(node, tirx.Broadcast) and lanes_of(node) > 4 and has_cuda_type(node)
    return is_wide and element_of(node) not in ("float16", "bfloat16", "int4", "uint4")
