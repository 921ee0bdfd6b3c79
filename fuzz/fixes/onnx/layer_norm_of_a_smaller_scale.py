"""ONNX LayerNormalization does not broadcast its scale and bias over the normalised axes.

It takes the number of those axes from the scale. RMSNormalization does not broadcast either.
"""

from typing import Any

from fuzz.fixes.onnx._helpers import OnnxNode, around_onnx, onnx_same

ENTRY = "363c64"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "LayerNormalization._impl_v17"


def _is_smaller(node: OnnxNode, index: int) -> bool:
    shape, wanted = node.shape(index), node.normalised_shape()
    if not node.has_shape(index) or len(shape) > len(wanted):
        return False
    pairs = zip(shape, wanted, strict=False)
    return len(shape) < len(wanted) or any(
        onnx_same(a, 1) and not onnx_same(b, 1) for a, b in pairs
    )


@around_onnx(
    "LayerNormalization RMSNormalization",
    when=lambda node: _is_smaller(node, 1) or _is_smaller(node, 2),
)
def broadcast(node: OnnxNode) -> Any:
    for index in (1, 2):
        if _is_smaller(node, index):
            node = node.with_input(index, node.stretched(node[index], node.normalised_shape()))
    return node.convert()
