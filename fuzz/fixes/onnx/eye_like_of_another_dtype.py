"""ONNX EyeLike refuses a `dtype` that is not its input's, which is what the attribute is for."""

from typing import Any

from tvm import relax

from fuzz.fixes.onnx._helpers import OnnxNode, around_onnx

ENTRY = "35ec47"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "EyeLike._impl_v9"


def _wanted(node: OnnxNode) -> str:
    from tvm.relax.frontend.onnx.onnx_frontend import get_type

    return str(get_type(node.attrs.get("dtype", node.dtype())))


@around_onnx("EyeLike", when=lambda node: _wanted(node) != node.dtype())
def of_a_cast_input(node: OnnxNode) -> Any:
    return node.with_input(0, relax.op.astype(node[0], _wanted(node))).convert()
