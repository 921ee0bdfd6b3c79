"""ONNX Slice looks for its starts and ends in the inputs. Before opset 10 they are attributes."""

from typing import Any

import numpy as np

from fuzz.fixes.onnx._helpers import OnnxNode, around_onnx

ENTRY = "fd0b4a"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "Slice._impl_v13"


@around_onnx("Slice", when=lambda node: "starts" in node.attrs)
def with_inputs(node: OnnxNode) -> Any:
    given = [
        np.array(node.attrs[key], "int64")
        for key in ("starts", "ends", "axes")
        if key in node.attrs
    ]
    return node.with_inputs(node[0], *given).convert()
