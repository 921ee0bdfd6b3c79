"""ONNX MaxUnpool works out its result's shape with numpy, so every extent must be a constant."""

from typing import Any

from fuzz.fixes.onnx._helpers import OnnxNode, around_onnx, onnx_all_numbers

ENTRY = "f0e5ef"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "MaxUnpool._impl_v9"


@around_onnx("MaxUnpool", when=lambda node: node[2] is None and not onnx_all_numbers(node.shape()))
def with_its_shape_given(node: OnnxNode) -> Any:
    kernel, shape = node.attrs["kernel_shape"], node.shape()
    strides, pads = node.attrs.get("strides", [1] * len(kernel)), node.attrs.get("pads", ())
    for n, window in enumerate(kernel):
        shape[2 + n] = (shape[2 + n] - 1) * strides[n] + window - sum(pads[n :: len(kernel)])
    return node.unpooled(shape)
