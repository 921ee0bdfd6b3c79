"""ONNX OptionalHasElement refuses a node with no input, which ONNX allows."""

from typing import Any

from fuzz.fixes.onnx._helpers import OnnxNode, around_onnx

ENTRY = "495f29"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "OptionalHasElement._impl_v15"


@around_onnx("OptionalHasElement", when=lambda node: not node.inputs)
def as_an_omitted_input(node: OnnxNode) -> Any:
    return node.with_inputs(None).convert()
