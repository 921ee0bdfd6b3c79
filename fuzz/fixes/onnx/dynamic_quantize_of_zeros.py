"""Where every input is zero, ONNX DynamicQuantizeLinear divides by a scale of zero.

ONNX gives a scale of 1 there.
"""

from typing import Any

from tvm import relax

from fuzz.fixes.onnx._helpers import OnnxNode, around_onnx

ENTRY = "122d5e"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "DynamicQuantizeLinear._impl_v11"


@around_onnx("DynamicQuantizeLinear", when=lambda node: True)
def with_a_scale_of_1(node: OnnxNode) -> Any:
    quantised, scale, zero_point = node.convert().fields
    is_zero = node.builder.emit(relax.op.equal(scale, relax.const(0, node.dtype())))
    zero, one = relax.const(0, "uint8"), relax.const(1, node.dtype())
    pairs = (zero, quantised), (one, scale), (zero, zero_point)
    return relax.Tuple([relax.op.where(is_zero, *pair) for pair in pairs])
