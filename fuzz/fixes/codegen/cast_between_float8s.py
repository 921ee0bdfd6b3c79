"""A cast from one float8 to another is printed as a plain cast, which CUDA's types do not have.

So is one between a vector of float8 and a vector of integers.
"""

from typing import Any

from tvm import tirx

from fuzz.fixes.codegen._kernels import (
    before_codegen,
    dtype_of,
    element_of,
    lanes_of,
    replace_in,
    with_lanes_of,
)

ENTRY = "334502"
FAULT = "src/backend/cuda/codegen/codegen_cuda.cc", "CodeGenCUDA::VisitExpr_(CastNode)"

_CONVERTED = ("float16", "bfloat16", "float32")


@before_codegen
def by_way_of_float32(kernel: Any) -> Any:
    def edited(cast: Any) -> Any:
        ends = element_of(cast), element_of(cast.value)
        others = [each for each in ends if not each.startswith("float8")]
        is_built_in = others and (lanes_of(cast) == 1 or others[0] in _CONVERTED)
        if ends[0] == ends[1] or others[1:] or is_built_in:
            return cast
        return tirx.Cast(dtype_of(cast), tirx.Cast(with_lanes_of(cast, "float32"), cast.value))

    return replace_in(kernel, (tirx.Cast, edited))
