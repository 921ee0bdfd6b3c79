"""ONNX Resize ignores `antialias`, which widens its filter wherever an axis shrinks."""

from typing import Any

import numpy as np
from tvm import relax

from fuzz.fixes.onnx._helpers import OnnxNode, around_onnx, onnx_all_numbers

ENTRY = "61fbe6"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "Resize._impl_v18"

_OF_THE_FILTER = "antialias coordinate_transformation_mode cubic_coeff_a exclude_outside mode"


def _wanted(node: OnnxNode) -> dict[int, tuple[str, Any]]:
    """The constant scale or size of each axis."""
    sizes = node.constant(3) if node[3] is not None else None
    name, values = ("scales", node.constant(2)) if sizes is None else ("sizes", sizes)
    axes = node.attrs.get("axes", range(len(node.shape())))
    return {} if values is None else {a: (name, n) for a, n in zip(axes, values, strict=False)}


def _shrinks(node: OnnxNode) -> bool:
    is_filtered = node.attrs.get("antialias") and node.attrs.get("mode", b"nearest") != b"nearest"
    is_plain = node.attrs.get("keep_aspect_ratio_policy", b"stretch") == b"stretch"
    is_plain &= node.attrs.get("coordinate_transformation_mode") != b"tf_crop_and_resize"
    if not (is_filtered and is_plain and "float" in node.dtype()):
        return False
    shape, wanted = node.shape(), _wanted(node).items()
    changed = [shape[axis] for axis, (name, n) in wanted if name == "sizes" or n != 1]
    return onnx_all_numbers(changed) and any(
        n < (1 if name == "scales" else shape[axis]) for axis, (name, n) in wanted
    )


@around_onnx("Resize", when=_shrinks)
def by_a_matrix_for_each_axis(node: OnnxNode) -> Any:
    """It is linear, so what ONNX makes of an identity matrix is the filter."""
    from onnx import helper, reference

    attrs = {key: node.attrs[key] for key in _OF_THE_FILTER.split() if key in node.attrs}
    x, shape = relax.op.astype(node[0], "float64"), node.shape()
    for axis, (name, n) in _wanted(node).items():
        if n != (1 if name == "scales" else shape[axis]):
            inputs = ["x", "", *[""] * (name == "sizes"), name]
            resize = helper.make_node("Resize", inputs, ["y"], axes=[1], **attrs)
            feed = {"x": np.eye(shape[axis]), name: np.array([n])}
            weights: Any = reference.ReferenceEvaluator(resize).run(None, feed)
            order = list(range(len(shape)))
            order[axis], order[-1] = order[-1], order[axis]
            along = relax.op.matmul(
                relax.op.permute_dims(x, order), relax.const(weights[0], "float64")
            )
            x = relax.op.permute_dims(along, order)
    return relax.op.astype(x, node.dtype())
