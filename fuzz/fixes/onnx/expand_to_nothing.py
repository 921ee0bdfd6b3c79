"""ONNX Expand refuses to broadcast an extent of 1 to 0, which ONNX's broadcasting allows."""

import itertools
from typing import Any

from fuzz.fixes.onnx._helpers import OnnxNode, around_onnx, onnx_same

ENTRY = "c54a02"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "Expand._impl_v13"


def _empties_an_axis(node: OnnxNode) -> bool:
    if (wanted := node.constant(1)) is None or not node.has_shape():
        return False
    pairs = itertools.zip_longest(node.shape()[::-1], wanted[::-1], fillvalue=1)
    return any(new == 0 and onnx_same(old, 1) for old, new in pairs)


@around_onnx("Expand", when=_empties_an_axis)
def as_any_other_extent(node: OnnxNode) -> Any:
    return node.expanded(node.constant(1))
