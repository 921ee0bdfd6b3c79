"""ONNX IsInf ignores `detect_negative` and `detect_positive`."""

from typing import Any

from tvm import relax

from fuzz.fixes.onnx._helpers import OnnxNode, around_onnx

ENTRY = "8a5747"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "IsInf._impl_v10"

_OTHER_SIGN = {"detect_negative": relax.op.greater, "detect_positive": relax.op.less}


@around_onnx("IsInf", when=lambda node: any(node.attrs.get(flag) == 0 for flag in _OTHER_SIGN))
def with_the_sign(node: OnnxNode) -> Any:
    result, zero = node.convert(), relax.const(0, node.dtype())
    for flag, compare in _OTHER_SIGN.items():
        if node.attrs.get(flag) == 0:
            result = relax.op.logical_and(result, compare(node[0], zero))
    return result
