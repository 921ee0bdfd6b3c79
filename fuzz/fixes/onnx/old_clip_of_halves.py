"""Before opset 11, ONNX Clip returns float32 for float16, since its bounds are Python floats."""

from typing import Any

from tvm import relax

from fuzz.fixes.onnx._helpers import OnnxNode, around_onnx

ENTRY = "b5da40"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "Clip._impl_v1"


@around_onnx("Clip", when=lambda node: node.opset < 11 and node.dtype() == "float16")
def cast_back(node: OnnxNode) -> Any:
    return relax.op.astype(node.convert(), node.dtype())
