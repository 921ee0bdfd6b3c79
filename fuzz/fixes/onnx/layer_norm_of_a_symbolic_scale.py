"""Without a bias, ONNX LayerNormalization needs the scale's extents to be constants.

It makes a bias of zeros with numpy.
"""

from typing import Any

from tvm import relax

from fuzz.fixes.onnx._helpers import OnnxNode, around_onnx, onnx_all_numbers

ENTRY = "e90186"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "LayerNormalization._impl_v17"


@around_onnx(
    "LayerNormalization", when=lambda node: node[2] is None and not onnx_all_numbers(node.shape(1))
)
def with_a_bias(node: OnnxNode) -> Any:
    if len(node.shape(1)) <= len(node.normalised_shape()):
        # Relax infers no shape unless it can tell that the scale fits.
        node = node.with_input(1, node.stretched(node[1], node.normalised_shape()))
    return node.with_input(2, relax.op.zeros_like(node[1])).convert()
