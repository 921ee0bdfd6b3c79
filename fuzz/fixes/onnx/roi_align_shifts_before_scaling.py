"""In half_pixel mode, ONNX RoiAlign shifts a box by half a pixel before it scales the box.

ONNX shifts it afterwards, so every box is misplaced unless `spatial_scale` is 1.
"""

from typing import Any

from tvm import relax

from fuzz.fixes.onnx._helpers import OnnxNode, around_onnx

ENTRY = "26b34e"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "RoiAlign._impl"


def _is_shifted_and_scaled(node: OnnxNode) -> bool:
    usual = b"half_pixel" if node.opset >= 16 else b"output_half_pixel"
    mode = node.attrs.get("coordinate_transformation_mode", usual)
    return bool(mode == b"half_pixel" and node.attrs.get("spatial_scale", 1) != 1)


@around_onnx("RoiAlign", when=_is_shifted_and_scaled)
def scaled_first(node: OnnxNode) -> Any:
    boxes = relax.op.multiply(node[1], relax.const(node.attrs["spatial_scale"], node.dtype(1)))
    return node.with_input(1, boxes).with_attrs(spatial_scale=1.0).convert()
