"""With a constant shape, ONNX Expand needs the input's extents to be constants too."""

from typing import Any

import numpy as np
import tvm

from fuzz.fixes.onnx._helpers import OnnxNode, around_onnx, onnx_all_numbers

ENTRY = "c6b329"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "Expand._impl_v13"


@around_onnx(
    "Expand",
    when=lambda node: (
        isinstance(node[1], tvm.ir.GenericConst) and not onnx_all_numbers(node.shape())
    ),
)
def symbolically(node: OnnxNode) -> Any:
    # TVM's converter reads -1 as it does 1.
    return node.expanded(np.abs(node.constant(1)))
