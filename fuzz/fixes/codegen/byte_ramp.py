"""The CUDA code generator prints a ramp of four 8-bit lanes with `make_int`, which CUDA lacks."""

from typing import Any

from tvm import tirx

from fuzz.fixes.codegen._kernels import dtype_of
from fuzz.fixes.codegen._vectors import lane_by_lane

ENTRY = "48064c"
FAULT = ("src/backend/cuda/codegen/codegen_cuda.cc", "CodeGenCUDA::VisitExpr_(RampNode)")


@lane_by_lane
def is_a_ramp_of_bytes(node: Any) -> bool:
    return isinstance(node, tirx.Ramp) and dtype_of(node) in ("int8x4", "uint8x4")
