"""At opset 10, ONNX TopK looks for k in an attribute, and ignores the input that gives it."""

import dataclasses
from typing import Any

from fuzz.fixes.onnx._helpers import OnnxNode, around_onnx

ENTRY = "0afa9a"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "TopK._impl_v1"


@around_onnx("TopK", when=lambda node: node.opset == 10)
def as_at_opset_11(node: OnnxNode) -> Any:
    return dataclasses.replace(node, opset=11).convert()
