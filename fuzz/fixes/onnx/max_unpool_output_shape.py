"""ONNX MaxUnpool treats its input `output_shape` as a numpy array, which it never is."""

from typing import Any

from fuzz.fixes.onnx._helpers import OnnxNode, around_onnx

ENTRY = "b8b61a"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "MaxUnpool._impl_v9"


@around_onnx("MaxUnpool", when=lambda node: node[2] is not None)
def into_that_shape(node: OnnxNode) -> Any:
    if node.is_computed(2):
        return node.unpooled(node.symbols_of(node[2], len(node.shape())))
    return node.unpooled(node.constant(2).tolist())
