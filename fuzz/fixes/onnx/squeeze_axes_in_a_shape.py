"""ONNX Squeeze takes constant axes for unknown ones where a Concat has made a shape of them.

Its result then has only symbolic extents, so a later Squeeze with no axes has no rank, and nothing
legalises it.
"""

from typing import Any

from tvm import relax

from fuzz.fixes.onnx._helpers import OnnxNode, around_onnx, onnx_same

ENTRY = "23d3d5"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "Squeeze._impl_v13"


def _names_unit_axes(node: OnnxNode) -> bool:
    axes = node.constant(1) if isinstance(node[1], relax.ShapeExpr) else None
    shape = node.shape()
    return axes is not None and all(
        -len(shape) <= axis < len(shape) and onnx_same(shape[axis], 1) for axis in axes
    )


@around_onnx("Squeeze", when=_names_unit_axes)
def as_a_constant(node: OnnxNode) -> Any:
    return node.with_input(1, node.constant(1)).convert()
