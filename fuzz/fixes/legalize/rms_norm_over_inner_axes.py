"""rms_norm works only over the last axes, though Relax accepts any.

It drops the reduced axes from the indices of its sums twice, and so is left with too few.
"""

from typing import Any

from tvm import topi

from fuzz.fixes.kit import around

ENTRY = "b66c50"
FAULT = "include/tvm/topi/nn/rms_norm.h", "rms_norm"


def is_not_over_the_last(data: Any, weight: Any, axes: Any, _: float) -> bool:
    return any(int(axis) % data.ndim < data.ndim - len(axes) for axis in axes)


@around("tvm.topi.cpp.nn:rms_norm", when=is_not_over_the_last)
def with_those_axes_last(norm: Any, data: Any, weight: Any, axes: Any, epsilon: float) -> Any:
    reduced = sorted(int(axis) % data.ndim for axis in axes)
    order = [axis for axis in range(data.ndim) if axis not in reduced] + reduced
    last = list(range(data.ndim - len(reduced), data.ndim))
    result = norm(topi.transpose(data, order), weight, last, epsilon)
    return topi.transpose(result, [order.index(axis) for axis in range(data.ndim)])
