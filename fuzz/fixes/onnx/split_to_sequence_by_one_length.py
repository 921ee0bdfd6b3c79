"""ONNX SplitToSequence takes a list of one length for a scalar."""

from typing import Any

from tvm import relax

from fuzz.fixes.onnx._helpers import OnnxNode, around_onnx

ENTRY = "0d3b15"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "SplitToSequence._impl_v11"


@around_onnx("SplitToSequence", when=lambda node: node.shape(1) == [1])
def whole(node: OnnxNode) -> Any:
    return relax.Tuple([node[0]])
