"""rms_norm applies its weight in float32, even to float64 data. A large weight then overflows."""

from typing import Any

from tvm import te, tirx

from fuzz.fixes.kit import around

ENTRY = "832dd3"
FAULT = "include/tvm/topi/nn/rms_norm.h", "rms_norm"


@around("tvm.topi.cpp.nn:rms_norm", when=lambda data, *_: str(data.dtype) == "float64")
def weighted_afterwards(norm: Any, data: Any, weight: Any, axes: Any, epsilon: float) -> Any:
    ones = te.compute(weight.shape, lambda *_: tirx.const(1, "float64"), "ones")
    plain, over = norm(data, ones, axes, epsilon), sorted(int(axis) % data.ndim for axis in axes)
    return te.compute(
        data.shape, lambda *at: plain(*at) * weight(*(at[n] for n in over)), "weighted"
    )
