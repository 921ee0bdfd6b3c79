"""ONNX ConstantOfShape gives broadcast_to a shape that is computed at run time, with no symbols.

The legalisation asserts that the shape is spelled out, and later converters find none. PyTorch
exports a pad in this way.
"""

from typing import Any

from tvm import relax

from fuzz.fixes.onnx._helpers import OnnxNode, around_onnx, onnx_all_numbers

ENTRY = "6e7443"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "ConstantOfShape._impl_v9"


@around_onnx(
    "ConstantOfShape",
    when=lambda node: node.is_computed(0) and node.shape() and onnx_all_numbers(node.shape()),
)
def spelled_out(node: OnnxNode) -> Any:
    shape = node.traced(node[0]) or node.symbols_of(node[0])
    return node.with_inputs(relax.ShapeExpr(shape)).convert()
