"""Shape subgraphs: integers that a model computes from the extents of a tensor."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import onnx

from generators.families.onnx.writer import Writer

# Of a tensor that is made only for its shape.
_MOST_ELEMENTS = 600
# Each is given a value that is not negative, and a small positive constant.
_STEPS: dict[str, Callable[[int, int], int]] = {
    "Add": lambda a, b: a + b,
    "Sub": lambda a, b: a - b,
    "Mul": lambda a, b: a * b,
    "Div": lambda a, b: a // b,
    "Mod": lambda a, b: a % b,
    "Min": min,
    "Max": max,
}


def from_extents(w: Writer, values: np.ndarray) -> str:
    """A value equal to these, which are int64 and have at most one axis."""
    wanted = values.ravel().tolist()
    is_a_shape = values.ndim and min(wanted, default=1) > 0 and math.prod(wanted) <= _MOST_ELEMENTS
    if is_a_shape and (not wanted or w.flag()):
        return w.node("Shape", w.tensor(*wanted, dtype="float32"))
    if not values.ndim:
        return _one(w, wanted[0], is_scalar=True)
    computed = w.choices.shuffled(range(len(wanted)))[: w.between(1, 2)]
    parts = [
        _one(w, value, is_scalar=False) if n in computed else w.constant([value])
        for n, value in enumerate(wanted)
    ]
    return w.node("Concat", *parts, axis=0) if parts[1:] or w.flag() else parts[0]


def _one(w: Writer, wanted: int, *, is_scalar: bool) -> str:
    shaped = [each for each in w.inputs if each.shape and each.name not in w.hidden]
    source = w.pick(*shaped) if shaped else None
    name, shape = (source.name, source.shape) if source else (w.tensor(3, dtype="float32"), (3,))
    is_read_as_scalar = is_scalar or w.flag()
    made, value = _extent(w, name, shape, is_read_as_scalar)
    for _ in range(w.pick(0, 1, 1, 2)):
        step, constant = w.pick(*_STEPS), w.between(1, 4)
        if value >= 0:
            made, value = w.node(step, made, w.constant(constant)), _STEPS[step](value, constant)
    if w.choices.chance(0.15):
        between = w.pick(onnx.TensorProto.INT32, onnx.TensorProto.FLOAT, onnx.TensorProto.INT64)
        made = w.node("Cast", w.node("Cast", made, to=between), to=onnx.TensorProto.INT64)
    if abs(wanted) > 2**31 or (value != wanted and w.choices.chance(0.1)):
        is_usual = w.node("Equal", made, w.constant(value))
        made = w.node("Where", is_usual, w.constant(wanted), made)
    elif value != wanted:
        made = w.node("Add" if wanted > value else "Sub", made, w.constant(abs(wanted - value)))
    return w.node("Unsqueeze", made, axes=[0]) if is_read_as_scalar and not is_scalar else made


def _extent(w: Writer, name: str, shape: Sequence[int], is_scalar: bool) -> tuple[str, int]:
    axis = w.pick(0, w.choices.below(len(shape)))
    signed = axis - len(shape) * (w.opset >= 11 and w.choices.chance(0.3))
    way = w.pick("Gather", "Gather", "Gather", "Slice", "Shape", "Size", "ReduceProd")
    if way == "Size" and is_scalar:
        return w.node("Size", name), math.prod(shape)
    if way == "Shape" and w.opset >= 15:
        made = w.node("Shape", name, start=signed, end=axis + 1)
    elif way == "Slice":
        made = w.node("Slice", w.node("Shape", name), starts=[signed], ends=[axis + 1])
    elif way == "ReduceProd":
        return w.node(way, w.node("Shape", name), keepdims=int(not is_scalar)), math.prod(shape)
    else:
        index = w.constant(signed if is_scalar else [signed])
        return w.node("Gather", w.node("Shape", name), index), shape[axis]
    return w.node("Squeeze", made, axes=[0]) if is_scalar else made, shape[axis]
