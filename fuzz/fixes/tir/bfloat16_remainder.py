"""BF16ComputeLegalize has no case for a remainder or a floor division.

Their operands become float32, while the node still says that it is bfloat16.
"""

from typing import Any

from tvm import tirx

from fuzz.fixes.codegen._kernels import (
    dtype_of,
    element_of,
    emulates_bfloat16,
    replace_in,
    with_lanes_of,
)
from fuzz.fixes.kit import before_pass

ENTRY = "ca8fab"
FAULT = "src/tirx/transform/unsupported_dtype_legalize.cc", "ComputeLegalizer"


@before_pass("tvm.tirx.transform:BF16ComputeLegalize")
def in_float32(func: Any) -> Any:
    kinds = tirx.Mod, tirx.FloorMod, tirx.FloorDiv
    return replace_in(func, (kinds, _promoted)) if emulates_bfloat16(func) else func


def _promoted(node: Any) -> Any:
    if element_of(node) != "bfloat16":
        return node
    operands = (tirx.Cast(with_lanes_of(node, "float32"), each) for each in (node.a, node.b))
    return tirx.Cast(dtype_of(node), type(node)(*operands))
