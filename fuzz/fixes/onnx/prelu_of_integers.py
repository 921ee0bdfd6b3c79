"""ONNX PRelu takes integers since opset 9, and becomes an operator that takes only floats."""

from typing import Any

from tvm import relax

from fuzz.fixes.onnx._helpers import OnnxNode, around_onnx

ENTRY = "f3fe6f"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "PRelu._impl_v1"


@around_onnx("PRelu", when=lambda node: "int" in node.dtype())
def by_its_formula(node: OnnxNode) -> Any:
    is_negative = relax.op.less(node[0], relax.const(0, node.dtype()))
    return relax.op.where(is_negative, relax.op.multiply(node[0], node[1]), node[0])
