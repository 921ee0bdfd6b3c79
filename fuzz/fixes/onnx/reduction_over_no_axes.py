"""With noop_with_empty_axes, ONNX ReduceSumSquare returns its input without squaring it.

ReduceL1, ReduceL2 and ReduceLogSum leave out their own steps likewise.
"""

from typing import Any

import numpy as np
from tvm import relax

from fuzz.fixes.onnx._helpers import OnnxNode, around_onnx, onnx_is_empty

ENTRY = "d36e52"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "ReduceSumSquare._impl_v18"


@around_onnx(
    "ReduceSumSquare ReduceL1 ReduceL2 ReduceLogSum",
    when=lambda node: (
        node.attrs.get("noop_with_empty_axes") and (node[1] is None or onnx_is_empty(node.shape(1)))
    ),
)
def over_a_new_axis(node: OnnxNode) -> Any:
    node = node.with_inputs(relax.op.expand_dims(node[0], 0), np.array([0], "int64"))
    return node.with_attrs(keepdims=0).convert()
