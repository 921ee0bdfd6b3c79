"""Without `kernel_shape`, ONNX ConvTranspose converts the kernel's extents to int.

So a symbolic one fails, though only auto_pad needs them.
"""

from typing import Any

from fuzz.fixes.onnx._helpers import OnnxNode, around_onnx, onnx_all_numbers

ENTRY = "5e6393"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "ConvTranspose._impl_v1"


@around_onnx(
    "ConvTranspose",
    when=lambda node: "kernel_shape" not in node.attrs and not onnx_all_numbers(node.shape(1)[2:]),
)
def with_kernel_shape(node: OnnxNode) -> Any:
    return node.with_attrs(kernel_shape=node.shape(1)[2:]).convert()
