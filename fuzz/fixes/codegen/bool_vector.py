"""A vector of bool is typed as a vector of ushort, in memory too.

So a vectorised load or store moves twice its bytes, often misaligned.
"""

from typing import Any

from fuzz.fixes.codegen._kernels import ACCESSES, element_of
from fuzz.fixes.codegen._vectors import lane_by_lane

ENTRY = "fb9d7c"
FAULT = "src/backend/cuda/codegen/codegen_cuda.cc", "CodeGenCUDA::PrintType"


@lane_by_lane
def moves_bools(node: Any) -> bool:
    return isinstance(node, ACCESSES) and element_of(node) == "bool"
