"""ONNX PRelu becomes an operator that needs a channel axis, which a scalar does not have."""

from typing import Any

from tvm import relax

from fuzz.fixes.onnx._helpers import OnnxNode, around_onnx

ENTRY = "be31d3"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "PRelu._impl_v1"


@around_onnx("PRelu", when=lambda node: node.has_shape() and not node.shape())
def with_an_axis(node: OnnxNode) -> Any:
    result = node.with_input(0, relax.op.expand_dims(node[0], 0)).convert()
    return relax.op.squeeze(result, 0)
