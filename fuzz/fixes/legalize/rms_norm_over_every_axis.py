"""Over every axis, rms_norm keeps its sum of squares as a vector and reads it as a scalar."""

from typing import Any

from tvm import topi

from fuzz.fixes.kit import around

ENTRY = "763a7a"
FAULT = "include/tvm/topi/nn/rms_norm.h", "rms_norm"


@around("tvm.topi.cpp.nn:rms_norm", when=lambda data, weight, axes, _: len(axes) == data.ndim)
def in_a_batch_of_one(norm: Any, data: Any, weight: Any, axes: Any, epsilon: float) -> Any:
    shifted = [int(axis) % data.ndim + 1 for axis in axes]
    return topi.squeeze(norm(topi.expand_dims(data, 0), weight, shifted, epsilon), [0])
