"""ONNX SplitToSequence gives a tensor, and no sequence, where there is one part.

That is what Relax's split gives for one section, and it is passed on as it is.
"""

from typing import Any

import numpy as np
from tvm import relax

from fuzz.fixes.onnx._helpers import OnnxNode, around_onnx

ENTRY = "1a4227"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "SplitToSequence._impl_v11"


def _has_one_part(node: OnnxNode) -> bool:
    length = 1 if node[1] is None else node.constant(1)
    if length is None or np.ndim(length) or not node.shape():
        return False
    extent = node.shape()[node.attrs.get("axis", 0)]
    return isinstance(extent, int) and 0 < extent <= length


@around_onnx("SplitToSequence", when=_has_one_part)
def as_a_sequence(node: OnnxNode) -> Any:
    part = node[0]
    if node[1] is None and not node.attrs.get("keepdims", 1):
        part = relax.op.squeeze(part, node.attrs.get("axis", 0))
    return node.builder.emit(relax.Tuple([part]))
