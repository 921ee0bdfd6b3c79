"""How much of what a model computes is left undefined, by C or by ONNX."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx

from generators import dtypes
from generators.case import Feed


class _Step(NamedTuple):
    operands: Sequence[np.ndarray]
    result: np.ndarray
    attributes: dict[str, Any]

    @property
    def is_whole(self) -> bool:
        return self.result.dtype.name in dtypes.INTEGERS


def share_of(marks: Any) -> float:
    return np.count_nonzero(marks) / max(np.size(marks), 1)


def _out_of_range(step: _Step) -> Any:
    if not (step.is_whole and dtypes.is_float(step.operands[0].dtype.name)):
        return False
    least, greatest = dtypes.limits(step.result.dtype.name)
    whole = np.trunc(step.operands[0].astype("float64"))
    return ~((whole >= least) & (whole <= greatest))


def _repeated_along_an_axis(step: _Step) -> Any:
    axis = step.attributes.get("axis", 0)
    indices = np.sort(step.operands[1] % max(step.result.shape[axis], 1), axis)
    return _overwrites(step) and np.diff(indices, axis=axis) == 0


def _repeated_rows(step: _Step) -> bool:
    if not (_overwrites(step) and (indices := step.operands[1]).size):
        return False
    rows = indices.reshape(-1, indices.shape[-1]) % step.result.shape[: indices.shape[-1]]
    return len(np.unique(rows, axis=0)) < len(rows)


def _overwrites(step: _Step) -> bool:
    return bool(step.attributes.get("reduction", b"none") == b"none")


# Marks the elements that are undefined, or says whether any is.
_UNDEFINED: dict[str, Callable[[_Step], Any]] = {
    **dict.fromkeys(("Cast", "CastLike"), _out_of_range),
    **dict.fromkeys(("Div", "Mod"), lambda step: step.is_whole and step.operands[1] == 0),
    "BitShift": lambda step: step.operands[1] >= 8 * step.result.itemsize,
    "Pow": lambda step: step.is_whole and step.operands[1] < 0,
    **dict.fromkeys(("Scatter", "ScatterElements"), _repeated_along_an_axis),
    "ScatterND": _repeated_rows,
}


def undefined_share(model: onnx.ModelProto, values: Feed) -> float:
    """The sum over its nodes. `values` are those of a watcher."""
    weights = {tensor.name: tensor for tensor in model.graph.initializer}

    def share(node: onnx.NodeProto) -> float:
        operands = [
            onnx.numpy_helper.to_array(weights[name]) if name in weights else values[name]
            for name in node.input
        ]
        attributes = {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute}
        step = _Step(operands, values[node.output[0]], attributes)
        return share_of(_UNDEFINED[node.op_type](step))

    known = values.keys() | weights.keys()
    nodes = (node for node in model.graph.node if node.op_type in _UNDEFINED)
    return sum(share(node) for node in nodes if known >= {*node.input, *node.output})


def overhangs(pool: onnx.NodeProto, shape: Sequence[int]) -> bool:
    """Whether its window is longer than its padded input. By ONNX's formula there is then no
    window, but onnxruntime and ONNX's own inference round toward zero, and may count one.
    """
    given = {each.name: onnx.helper.get_attribute_value(each) for each in pool.attribute}
    if given.get("ceil_mode") or given.get("auto_pad", b"").startswith(b"SAME"):
        return False
    window = (np.array(given["kernel_shape"]) - 1) * given.get("dilations", 1) + 1
    return bool(any(window > shape[2:] + np.reshape(given.get("pads", (0, 0)), (2, -1)).sum(0)))
