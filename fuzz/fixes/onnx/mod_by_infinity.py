"""ONNX Mod with fmod=0, which takes floats since opset 28, is wrong for infinities and zeros.

It gives NaN for an infinite divisor, and a remainder of zero lacks the divisor's sign.
"""

from typing import Any

from tvm import relax

from fuzz.fixes.onnx._helpers import OnnxNode, around_onnx

ENTRY = "f9d0e7"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "Mod._impl_v10"


@around_onnx("Mod", when=lambda node: "float" in node.dtype() and not node.attrs.get("fmod"))
def with_special_cases(node: OnnxNode) -> Any:
    op, x, y = relax.op, node[0], node[1]
    zero, minus_zero = (relax.const(each, node.dtype()) for each in (0.0, -0.0))
    is_opposite = op.less(op.multiply(op.sign(x), op.sign(y)), zero)
    is_unreduced = op.logical_and(op.isinf(y), op.isfinite(x))
    result = op.where(is_unreduced, op.where(is_opposite, y, x), node.convert())
    return op.where(op.equal(result, zero), op.where(op.less(y, zero), minus_zero, zero), result)
