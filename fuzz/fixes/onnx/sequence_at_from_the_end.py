"""ONNX SequenceAt does not take a negative position, unless the sequence is spelled out."""

from typing import Any

from tvm import relax

from fuzz.fixes.onnx._helpers import OnnxNode, around_onnx

ENTRY = "28ea45"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "SequenceAt._impl_v11"


@around_onnx(
    "SequenceAt",
    when=lambda node: not isinstance(node[0], relax.Tuple) and (node.constant(1) or 0) < 0,
)
def from_the_start(node: OnnxNode) -> Any:
    return node.with_input(1, node.constant(1) + len(node[0].ty.fields)).convert()
