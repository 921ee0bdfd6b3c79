"""take in wrap mode takes each index modulo an extent of 0."""

from typing import Any

from fuzz.fixes.kit import around
from fuzz.fixes.legalize._helpers import constant_of

ENTRY = "0b9007"
FAULT = "include/tvm/topi/transform.h", "take"


def wraps_around_nothing(data: Any, indices: Any, batch_dims: int, *rest: Any) -> bool:
    *axis, mode = rest
    extents = [data.shape[axis[0]]] if axis else data.shape
    return mode == "wrap" and 0 in map(constant_of, extents)


@around("tvm.topi.cpp:take", when=wraps_around_nothing)
def without_wrapping(take: Any, *arguments: Any) -> Any:
    # No index is valid, so the result is empty and the mode makes no difference.
    return take(*arguments[:-1], "fast")
