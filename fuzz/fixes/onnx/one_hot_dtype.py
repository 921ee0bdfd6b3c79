"""ONNX OneHot loses the dtype of its values, by turning them into Python numbers."""

from typing import Any

from tvm import relax

from fuzz.fixes.onnx._helpers import OnnxNode, around_onnx

ENTRY = "e956f2"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "OneHot._impl_v11"


@around_onnx("OneHot", when=lambda node: node.dtype(2) not in ("int64", "float64"))
def cast_back(node: OnnxNode) -> Any:
    return relax.op.astype(node.convert(), node.dtype(2))
