"""ONNX SpaceToDepth ignores `mode`, which came with opset 28."""

from typing import Any

from tvm import relax

from fuzz.fixes.onnx._helpers import OnnxNode, around_onnx, onnx_is_empty, onnx_shape

ENTRY = "6f1723"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "SpaceToDepth._impl_v1"


@around_onnx("SpaceToDepth", when=lambda node: node.attrs.get("mode") == b"CRD")
def with_channels_first(node: OnnxNode) -> Any:
    by_block = node.convert()
    batch, _, height, width = shape = onnx_shape(by_block)
    if onnx_is_empty(shape):
        return by_block
    apart = [batch, node.attrs["blocksize"] ** 2, node.shape()[1], height, width]
    swapped = relax.op.permute_dims(relax.op.reshape(by_block, apart), [0, 2, 1, 3, 4])
    return relax.op.reshape(swapped, shape)
