"""topi's sign builds the constant -1 in the input's dtype even where that is unsigned."""

from typing import Any

from tvm import tirx, topi

from fuzz.fixes.kit import around

ENTRY = "71f6dd"
FAULT = "include/tvm/topi/elemwise.h", "sign"


@around("tvm.topi.cpp:sign", when=lambda x: str(x.dtype).startswith("uint"))
def at_most_one(sign: Any, x: Any) -> Any:
    return topi.minimum(x, tirx.const(1, x.dtype))
