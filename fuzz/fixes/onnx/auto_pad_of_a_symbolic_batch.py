"""With auto_pad, ONNX MaxPool converts every extent to int, so a symbolic batch fails.

It needs only the spatial ones.
"""

from typing import Any

from tvm import relax

from fuzz.fixes.kit import around
from fuzz.fixes.onnx._helpers import ONNX_FRONTEND, onnx_all_numbers, onnx_shape

ENTRY = "394f36"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "Pool._get_input_spatial_shape"


@around(
    f"{ONNX_FRONTEND}:Pool._get_input_spatial_shape",
    when=lambda cls, tensor: not onnx_all_numbers(onnx_shape(tensor)[:2]),
)
def of_one_image(usual: Any, cls: Any, tensor: Any) -> Any:
    image = relax.TensorType([1, 1, *onnx_shape(tensor)[2:]], tensor.ty.dtype)
    return usual(cls, relax.Var("image", image))
