"""ONNX SequenceInsert puts an element one place too late if its position is negative.

At position -1 it comes last, and not before the last.
"""

from typing import Any

from fuzz.fixes.onnx._helpers import OnnxNode, around_onnx

ENTRY = "82bd11"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "SequenceInsert._impl_v11"


@around_onnx("SequenceInsert", when=lambda node: (node.constant(2) or 0) < 0)
def from_the_start(node: OnnxNode) -> Any:
    return node.with_input(2, node.constant(2) + len(node[0].ty.fields)).convert()
