"""The code generator reaches the lanes of a float8 vector through members x and y.

CUDA's float8 vectors do not have them, so a scatter, a gather or a select does not compile.
"""

from typing import Any

from tvm import tirx

from fuzz.fixes.codegen._kernels import ACCESSES, element_of
from fuzz.fixes.codegen._vectors import is_one_access, lane_by_lane

ENTRY = "dd5455"
FAULT = "src/backend/cuda/codegen/codegen_cuda.cc", "CodeGenCUDA::PrintVecElemStore"


@lane_by_lane
def takes_float8_apart(node: Any) -> bool:
    if not element_of(node).startswith("float8"):
        return False
    return not is_one_access(node) if isinstance(node, ACCESSES) else isinstance(node, tirx.Select)
