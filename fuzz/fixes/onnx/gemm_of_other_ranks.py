"""ONNX Gemm transposes its first operand as a matrix. Since opset 29 that may have any rank."""

from typing import Any

from tvm import relax

from fuzz.fixes.onnx._helpers import OnnxNode, around_onnx

ENTRY = "410381"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "Gemm._impl_v13"


@around_onnx("Gemm", when=lambda node: node.attrs.get("transA") and len(node.shape()) not in (0, 2))
def with_the_last_axes_swapped(node: OnnxNode) -> Any:
    axes = list(range(len(node.shape())))
    swapped = relax.op.permute_dims(node[0], axes[:-2] + axes[-2:][::-1])
    return node.with_input(0, swapped).with_attrs(transA=0).convert()
