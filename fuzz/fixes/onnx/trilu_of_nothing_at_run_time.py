"""With a diagonal that is known only at run time, ONNX Trilu fails on an empty matrix.

It passes an extent of 0 to reshape. That reads it as 'copy the input's', and the input has no
type yet.
"""

from typing import Any

from fuzz.fixes.onnx._helpers import OnnxNode, around_onnx, onnx_is_empty

ENTRY = "50768a"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "Trilu._impl_v14"


@around_onnx("Trilu", when=lambda node: onnx_is_empty(node.shape()[-2:]) and node.is_computed(1))
def with_any_diagonal(node: OnnxNode) -> Any:
    return node.with_inputs(node[0]).convert()
