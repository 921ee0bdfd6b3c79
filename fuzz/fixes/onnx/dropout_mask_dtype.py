"""ONNX Dropout's mask has the input's dtype. Since opset 10 it is bool."""

from typing import Any

from tvm import relax

from fuzz.fixes.onnx._helpers import OnnxNode, around_onnx

ENTRY = "3de820"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "Dropout._impl_v12"


@around_onnx("Dropout", when=lambda node: node.output_count > 1 and node.opset >= 10)
def as_bool(node: OnnxNode) -> Any:
    both = node.builder.emit(node.convert())
    return relax.Tuple([both[0], relax.op.astype(both[1], "bool")])
