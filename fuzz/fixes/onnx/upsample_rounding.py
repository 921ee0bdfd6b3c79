"""ONNX Upsample rounds to the nearest source pixel, where ONNX takes the floor.

Upstream: apache/tvm#20415.
"""

from typing import Any

from tvm import relax

from fuzz.fixes.kit import after
from fuzz.fixes.onnx._helpers import ONNX_FRONTEND

ENTRY = "abf13d"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "Upsample._impl_v9"


@after(f"{ONNX_FRONTEND}:Upsample._impl_v9")
def with_floor(call: Any, *_: Any) -> Any:
    if call.attrs.method != "nearest_neighbor" or call.attrs.rounding_method == "floor":
        return call
    return relax.op.image.resize2d(
        *call.args,
        method=call.attrs.method,
        coordinate_transformation_mode=call.attrs.coordinate_transformation_mode,
        rounding_method="floor",
    )
