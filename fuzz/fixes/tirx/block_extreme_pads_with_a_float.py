"""`cta_reduce` pads its partial results with the float INFINITY, whatever their type.

So a max or min of large integers is rounded to a float, and one of halves does not compile.
"""

import re

from fuzz.fixes.kit import edit_cuda

ENTRY = "dfa0a3"
FAULT = ("python/tvm/backend/cuda/cpp/builtins.py", "codegen_cuda_cta_reduce")


@edit_cuda
def padded_with_the_first(source: str) -> str:
    return re.sub(r"(\? scratch\[lane_id\] : )-?INFINITY", r"\1scratch[0]", source)
