"""The code generator has no type for some of the vectors that TVM's schedules ask for.

GEMV loads its vector eight elements at a time, and for eight 64-bit integers no type is printed.
MetaSchedule gathers 16 int8 elements at once, and the type of their 16 indices is refused.
"""

from typing import Any

from fuzz.fixes.codegen._vectors import has_cuda_type, lane_by_lane

ENTRY = "dc6b9d"
FAULT = "src/backend/cuda/codegen/codegen_cuda.cc", "CodeGenCUDA::PrintType"


@lane_by_lane
def lacks_a_type(node: Any) -> bool:
    return not has_cuda_type(node)
