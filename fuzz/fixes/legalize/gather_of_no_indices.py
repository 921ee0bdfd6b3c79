"""topi.gather demands at least one index along its axis, though Relax accepts empty indices."""

from typing import Any

from tvm import topi

from fuzz.fixes.kit import around
from fuzz.fixes.legalize._helpers import constant_of

ENTRY = "5093ce"
FAULT = "include/tvm/topi/transform.h", "gather"


@around("tvm.topi.cpp:gather", when=lambda _, axis, indices: constant_of(indices.shape[axis]) == 0)
def nothing_gathered(gather: Any, data: Any, axis: int, indices: Any) -> Any:
    return topi.full(indices.shape, data.dtype, 0)
