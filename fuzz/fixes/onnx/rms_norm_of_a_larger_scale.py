"""ONNX RMSNormalization does not broadcast a scale that has more axes than are normalised."""

from typing import Any

from tvm import relax

from fuzz.fixes.onnx._helpers import OnnxNode, around_onnx

ENTRY = "bc0b04"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "RMSNormalization._impl_v23"


@around_onnx(
    "RMSNormalization", when=lambda node: 0 < len(node.normalised_shape()) < len(node.shape(1))
)
def scaled_afterwards(node: OnnxNode) -> Any:
    ones = relax.op.ones(node.normalised_shape(), node.dtype(1))
    return relax.op.multiply(node.with_input(1, ones).convert(), node[1])
