"""A slice whose end is before its begin is given a negative extent, and not 0.

With a symbolic shape that is an impossible allocation. With a static one, a later operator such as
reshape is refused.
"""

from collections.abc import Iterable
from typing import Any

from tvm import relax, tirx

from fuzz.fixes.kit import after, around_rule
from fuzz.fixes.legalize._helpers import constant_of, may_end_before_it_begins, recomputed

ENTRY = "d0aa9e"
FAULT = "include/tvm/topi/transform.h", "GetLength"


def doubtful_axes(shape: Any, slices: Iterable[Any], is_inbound: bool) -> list[int]:
    """Where the caller vouches for the indices, only a constant slice is doubted."""
    return [
        int(axis) % len(shape)
        for axis, begin, end, stride in slices
        if not (is_inbound and None in map(constant_of, (begin, end, stride)))
        and may_end_before_it_begins(begin, end, stride, shape[int(axis)])
    ]


def at_least_empty(shape: Any, axes: list[int]) -> list[Any]:
    return [tirx.max(extent, 0) if n in axes else extent for n, extent in enumerate(shape)]


def doubtful_in_call(call: Any, _: Any = None) -> list[int]:
    data, *tuples = call.args
    shape = getattr(getattr(data.ty, "shape", None), "values", None)
    if shape is None or not all(isinstance(each, relax.Tuple) for each in tuples):
        return []
    axes, begin, end, *strides = (each.fields for each in tuples)
    if None in map(constant_of, axes) or not all(-len(shape) <= int(a) < len(shape) for a in axes):
        return []
    slices = zip(axes, begin, end, strides[0] if strides else [1] * len(axes), strict=False)
    return doubtful_axes(shape, slices, call.attrs.assume_inbound)


@around_rule("relax.strided_slice", "FInferType", when=doubtful_in_call)
def inferred_as_empty(infer: Any, call: Any, builder: Any) -> Any:
    usual = infer(call, builder)
    if usual.shape is None:
        return usual
    shape = at_least_empty(usual.shape.values, doubtful_in_call(call))
    return relax.TensorType(shape, usual.dtype, usual.vdevice)


@after("tvm.topi.cpp:strided_slice")
def computed_as_empty(
    result: Any, data: Any, begin: Any, end: Any, strides: Any, axes: Any, _: str, is_inbound: bool
) -> Any:
    if None not in map(constant_of, (*data.shape, *begin, *end, *strides)):
        return result
    doubted = doubtful_axes(data.shape, zip(axes, begin, end, strides, strict=False), is_inbound)
    return recomputed(result, shape=at_least_empty(result.shape, doubted)) if doubted else result
