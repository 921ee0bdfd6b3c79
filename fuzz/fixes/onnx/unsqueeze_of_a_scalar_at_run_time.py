"""With axes that are computed at run time, ONNX Unsqueeze gathers from its input's shape.

It does so even for a scalar, whose shape is empty.
"""

from typing import Any

import numpy as np

from fuzz.fixes.onnx._helpers import OnnxNode, around_onnx, onnx_all_numbers

ENTRY = "e9ea11"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "_build_unsqueezed_shape_tensor"


@around_onnx(
    "Unsqueeze",
    when=lambda node: (
        node.has_shape()
        and not node.shape()
        and node.is_computed(1)
        and len(node.shape(1)) == 1
        and onnx_all_numbers(node.shape(1))
    ),
)
def on_every_axis(node: OnnxNode) -> Any:
    return node.with_input(1, np.arange(*node.shape(1), dtype="int64")).convert()
