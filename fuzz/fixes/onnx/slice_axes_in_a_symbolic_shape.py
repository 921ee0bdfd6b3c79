"""ONNX Slice takes axes that are computed from a shape for constants, though one is a symbol."""

from typing import Any

from tvm import relax

from fuzz.fixes.onnx._helpers import OnnxNode, around_onnx

ENTRY = "814c17"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "Slice._impl_v13"


@around_onnx(
    "Slice", when=lambda node: isinstance(node[3], relax.ShapeExpr) and node.constant(3) is None
)
def at_run_time(node: OnnxNode) -> Any:
    return node.with_tensors().convert()
