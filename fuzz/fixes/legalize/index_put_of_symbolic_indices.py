"""index_put cannot broadcast index tensors whose extents are one symbol.

It compares them with `equal_const_int`, to which no symbol is equal to itself.
"""

from typing import Any

import tvm

from fuzz.fixes.kit import around
from fuzz.fixes.legalize._helpers import are_provably_equal, constant_of

ENTRY = "772887"
FAULT = "python/tvm/topi/index_put.py", "index_put"


def is_the_same_symbol(extent: Any, other: Any) -> bool:
    is_symbolic = tvm.ir.is_prim_expr(other) and constant_of(other) is None
    return is_symbolic and are_provably_equal(extent, other)


@around("tvm.topi.utils:equal_const_int", when=is_the_same_symbol)
def equal_to_itself(usual: Any, extent: Any, other: Any) -> bool:
    return True
