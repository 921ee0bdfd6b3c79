"""At opset 10, ONNX TopK looks for k in an attribute, and ignores the input that gives it."""

import dataclasses
from typing import Any

import numpy as np
from tvm import relax

from fuzz.fixes.onnx._helpers import OnnxNode, around_onnx

ENTRY = "0afa9a"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "TopK._impl_v1"


@around_onnx("TopK", when=lambda node: node.opset == 10)
def as_at_opset_11(node: OnnxNode) -> Any:
    node, axis = dataclasses.replace(node, opset=11), node.attrs.get("axis", -1)
    if not (node.is_computed(1) and isinstance(extent := node.shape()[axis], int)):
        return node.convert()
    # The later converter takes only a constant.
    every = node.builder.emit(node.with_input(1, np.array([extent])).convert())
    bounds = np.array([0]), node[1], np.array([axis])
    parts = (node.builder.emit(every[n]) for n in range(2))
    return relax.Tuple([node.other("Slice", each, *bounds, opset=13).convert() for each in parts])
