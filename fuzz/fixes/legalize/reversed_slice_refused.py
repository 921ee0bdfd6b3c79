"""A static slice that is empty because its end is before its begin is refused."""

from typing import Any

from fuzz.fixes.kit import around
from fuzz.fixes.legalize._helpers import constant_of, may_end_before_it_begins

ENTRY = "2d1734"
FAULT = "include/tvm/topi/detail/strided_slice.h", "StridedSliceOutputShape"


def reversed_positions(
    data: Any, begin: Any, end: Any, strides: Any, axes: Any, mode: str, *_: Any
) -> list[int]:
    if mode != "end" or None in map(constant_of, (*data.shape, *begin, *end, *strides)):
        return []
    extents = [data.shape[axis] for axis in axes] or data.shape
    slices = enumerate(zip(begin, end, strides, extents, strict=False))
    return [n for n, each in slices if may_end_before_it_begins(*each)]


@around("tvm.topi.cpp:strided_slice", when=reversed_positions)
def ending_where_it_begins(usual: Any, data: Any, begin: Any, end: Any, *rest: Any) -> Any:
    empty = reversed_positions(data, begin, end, *rest)
    return usual(data, begin, [begin[n] if n in empty else e for n, e in enumerate(end)], *rest)
