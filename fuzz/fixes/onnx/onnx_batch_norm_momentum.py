"""In training mode, ONNX BatchNormalization passes its momentum on as it is.

Relax weights the running statistics the other way round.
"""

from typing import Any

from fuzz.fixes.onnx._helpers import OnnxNode, around_onnx

ENTRY = "3f06ad"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "BatchNormalization._impl_v15"


@around_onnx(
    "BatchNormalization",
    when=lambda node: node.attrs.get("training_mode") and node.output_count > 1,
)
def the_other_way_round(node: OnnxNode) -> Any:
    return node.with_attrs(momentum=1 - node.attrs.get("momentum", 0.9)).convert()
