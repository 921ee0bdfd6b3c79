"""BF16StorageLegalize retypes a stored value only where it is a reinterpret.

It misses one inside a Broadcast, which VectorizeLoop makes of a reduction's first value.
"""

from typing import Any

from tvm import tirx

from fuzz.fixes.codegen._kernels import bits_of, dtype_of, element_of, emulates_bfloat16, replace_in
from fuzz.fixes.kit import before_pass

ENTRY = "4735e3"
FAULT = "src/tirx/transform/unsupported_dtype_legalize.cc", "StorageLegalizer::ChangeToUInt"


@before_pass("tvm.tirx.transform:BF16StorageLegalize")
def of_bits(func: Any) -> Any:
    return replace_in(func, (tirx.Broadcast, _reinterpreted)) if emulates_bfloat16(func) else func


def _reinterpreted(node: Any) -> Any:
    if element_of(node) != "bfloat16":
        return node
    return tirx.reinterpret(dtype_of(node), tirx.Broadcast(bits_of(node.value), node.lanes))
