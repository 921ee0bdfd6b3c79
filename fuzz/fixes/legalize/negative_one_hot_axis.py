"""topi.one_hot understands no negative axis but -1, while Relax passes them all on unchanged."""

from typing import Any

from fuzz.fixes.kit import around

ENTRY = "3bf8f2"
FAULT = "include/tvm/topi/transform.h", "one_hot"


@around("tvm.topi.cpp:one_hot", when=lambda indices, on, off, depth, axis, dtype: axis < -1)
def counted_from_the_front(
    one_hot: Any, indices: Any, on: Any, off: Any, depth: int, axis: int, dtype: Any
) -> Any:
    return one_hot(indices, on, off, depth, axis + indices.ndim + 1, dtype)
