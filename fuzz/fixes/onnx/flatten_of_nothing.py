"""ONNX Flatten gives the wrong shape where an axis before `axis` is empty.

It passes an extent of 0 to reshape, which reads it as 'copy the input's'.
"""

import math
from typing import Any

from tvm import relax

from fuzz.fixes.onnx._helpers import OnnxNode, around_onnx, onnx_is_empty

ENTRY = "0c0403"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "Flatten._impl_v13"


@around_onnx("Flatten", when=lambda node: onnx_is_empty(node.shape()[: node.attrs.get("axis", 1)]))
def with_both_extents(node: OnnxNode) -> Any:
    columns = math.prod(node.shape()[node.attrs.get("axis", 1) :])
    return relax.op.zeros([0, columns], node.dtype())
