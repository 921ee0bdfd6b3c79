"""Relax accepts a negative channel_axis, and topi's instance_norm uses it as an index as it is."""

from typing import Any

from fuzz.fixes.kit import around

ENTRY = "151b86"
FAULT = "include/tvm/topi/nn/instance_norm.h", "instance_norm"


@around("tvm.topi.cpp.nn:instance_norm", when=lambda data, gamma, beta, axis, *_: axis < 0)
def from_the_front(norm: Any, data: Any, gamma: Any, beta: Any, axis: int, *rest: Any) -> Any:
    return norm(data, gamma, beta, axis + data.ndim, *rest)
