"""The CUDA code generator can broadcast only a constant to four 8-bit lanes.

The cumsum kernel, for one, broadcasts a loaded value.
"""

from typing import Any

from tvm import tirx

from fuzz.fixes.codegen._kernels import dtype_of
from fuzz.fixes.codegen._vectors import lane_by_lane

ENTRY = "3e6685"
FAULT = "src/backend/cuda/codegen/codegen_cuda.cc", "CodeGenCUDA::VisitExpr_(BroadcastNode)"


@lane_by_lane
def broadcasts_a_variable_byte(node: Any) -> bool:
    is_of_bytes = isinstance(node, tirx.Broadcast) and dtype_of(node) in ("int8x4", "uint8x4")
    return is_of_bytes and not isinstance(node.value, tirx.IntImm)
