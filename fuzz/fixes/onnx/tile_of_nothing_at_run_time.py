"""With repeats that are computed at run time, ONNX Tile takes an index modulo an extent of 0."""

from typing import Any

from tvm import relax

from fuzz.fixes.onnx._helpers import OnnxNode, around_onnx, onnx_is_empty, onnx_same

ENTRY = "15aae0"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "Tile._impl_v13"


@around_onnx("Tile", when=lambda node: onnx_is_empty(node.shape()) and node.is_computed(1))
def empty(node: OnnxNode) -> Any:
    tiled = node.symbols_of(relax.op.multiply(node.tensor_of(node.shape()), node[1]))
    shape = [0 if onnx_same(old, 0) else new for old, new in zip(node.shape(), tiled, strict=True)]
    return relax.op.zeros(shape, node.dtype())
