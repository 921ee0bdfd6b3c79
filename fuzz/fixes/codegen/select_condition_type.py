"""A vector select declares the temporary for its condition with the result's type.

It needs that temporary unless the condition is printed as a name, as a comparison is.
"""

from typing import Any

import tvm
from tvm import tirx

from fuzz.fixes.codegen._kernels import lanes_of
from fuzz.fixes.codegen._vectors import lane_by_lane

ENTRY = "9a5da7"
FAULT = "src/backend/cuda/codegen/codegen_cuda.cc", "CodeGenCUDA::VisitExpr_(SelectNode)"


@lane_by_lane
def needs_a_temporary(node: Any) -> bool:
    if not isinstance(node, tirx.Select) or lanes_of(node.condition) == 1:
        return False
    return isinstance(node.condition, tirx.Broadcast | tirx.Not | tvm.ir.TensorLoad)
