"""Ways to compute a list of integers in ONNX.

Exporters leave the arithmetic on shapes, axes and pads in the model, for its reader to fold.
"""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import numpy as np

# Of a tensor that is made only for its shape.
_MOST_ELEMENTS = 4096


def _plus_zeros(ox: Any, values: list[int]) -> Any:
    from onnx import numpy_helper

    zero = numpy_helper.from_array(np.zeros(1, "int64"))
    zeros = ox.ConstantOfShape(input=[len(values)], value=zero)
    return ox.Add(dataclasses.replace(zeros, dtype="int64"), ox.parameter(values))


def _shape(ox: Any, values: list[int]) -> Any:
    if min(values) < 0 or math.prod(max(n, 1) for n in values) > _MOST_ELEMENTS:
        return ox.parameter(values)
    return ox.Shape(ox.constant(np.zeros(values), "float32"))


# Each is given an `onnx_export.Writer`. Stored cases name them.
STEPS: dict[str, Callable[[Any, list[int]], Any]] = {
    "sub": lambda ox, v: ox.Sub(ox.parameter(v), ox.constant(0, "int64")),
    "concat": lambda ox, v: ox.Concat(*map(ox.parameter, filter(None, (v[:1], v[1:]))), axis=0),
    "reshape": lambda ox, v: ox.Reshape(ox.parameter(v), shape=[-1]),
    "cast": lambda ox, v: ox.cast(ox.parameter(v), "int64"),
    "zeros": _plus_zeros,
    "shape": _shape,
    "extents": lambda ox, v: ox.Gather(_shape(ox, v), ox.constant(range(len(v)), "int64")),
}
