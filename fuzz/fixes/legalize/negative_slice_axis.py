"""With a symbolic shape, strided_slice does not normalise a negative axis. The static path does."""

from typing import Any

from fuzz.fixes.kit import around
from fuzz.fixes.legalize._helpers import constant_of

ENTRY = "136d3b"
FAULT = "include/tvm/topi/transform.h", "dynamic_strided_slice_with_axes"


def is_symbolic_and_negative(
    data: Any, begin: Any, end: Any, strides: Any, axes: Any, *_: Any
) -> bool:
    is_symbolic = None in map(constant_of, (*data.shape, *begin, *end, *strides))
    return is_symbolic and any(axis < 0 for axis in axes)


@around("tvm.topi.cpp:strided_slice", when=is_symbolic_and_negative)
def with_axes_from_the_front(
    usual: Any, data: Any, begin: Any, end: Any, strides: Any, axes: Any, *rest: Any
) -> Any:
    return usual(data, begin, end, strides, [axis % data.ndim for axis in axes], *rest)
