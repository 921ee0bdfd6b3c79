"""ONNX DepthToSpace and SpaceToDepth pass an extent of 0 to reshape.

That reads it as 'copy the input's', and the input has no type yet. Softmax, LogSoftmax and
Hardmax do the same before opset 13.
"""

from typing import Any

from tvm import relax

from fuzz.fixes.onnx._helpers import OnnxNode, around_onnx, onnx_is_empty

ENTRY = "841ffa"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "DepthToSpace._impl_v11"


@around_onnx("DepthToSpace SpaceToDepth", when=lambda node: onnx_is_empty(node.shape()))
def empty_image(node: OnnxNode) -> Any:
    (batch, channels, height, width), block = node.shape(), node.attrs["blocksize"]
    if node.name == "DepthToSpace":
        shape = [batch, channels // block**2, height * block, width * block]
    else:
        shape = [batch, channels * block**2, height // block, width // block]
    return relax.op.zeros(shape, node.dtype())


@around_onnx(
    "Softmax LogSoftmax Hardmax", when=lambda node: node.opset < 13 and onnx_is_empty(node.shape())
)
def as_empty_as_it_came(node: OnnxNode) -> Any:
    return relax.op.zeros_like(node[0])
