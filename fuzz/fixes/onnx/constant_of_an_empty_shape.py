"""ONNX ConstantOfShape cannot make a scalar, since it broadcasts a value that has one axis."""

from typing import Any

from tvm import relax

from fuzz.fixes.onnx._helpers import OnnxNode, around_onnx

ENTRY = "6310d5"
FAULT = ("python/tvm/relax/frontend/onnx/onnx_frontend.py", "ConstantOfShape._impl_v9")


def _is_of_no_axes(node: OnnxNode) -> bool:
    extents = node.constant(0)
    return "value" in node.attrs and (node.shape() == [0] if extents is None else not extents.size)


@around_onnx("ConstantOfShape", when=_is_of_no_axes)
def of_one_element(node: OnnxNode) -> Any:
    return relax.op.reshape(node.with_inputs(relax.ShapeExpr([1])).convert(), [])
