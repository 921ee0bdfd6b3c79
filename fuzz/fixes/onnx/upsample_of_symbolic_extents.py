"""ONNX Upsample needs every extent to be a constant. Upstream: apache/tvm#20415."""

from typing import Any

from fuzz.fixes.onnx._helpers import OnnxNode, around_onnx, onnx_all_numbers

ENTRY = "67b792"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "Upsample._impl_v9"


@around_onnx(
    "Upsample", when=lambda node: "scales" in node.attrs and not onnx_all_numbers(node.shape())
)
def as_resize(node: OnnxNode) -> Any:
    return node.upsample_as_resize().convert()
