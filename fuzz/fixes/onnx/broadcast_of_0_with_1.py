"""The ONNX importer broadcasts two extents by taking the larger, so 0 against 1 gives 1."""

from typing import Any

from fuzz.fixes.kit import around
from fuzz.fixes.onnx._helpers import ONNX_FRONTEND, onnx_all_numbers, onnx_extents

ENTRY = "abd82c"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "_broadcast_shape_dims"


def _are_0_and_1(*extents: Any) -> bool:
    numbers = onnx_extents(extents)
    return onnx_all_numbers(numbers) and set(numbers) == {0, 1}


@around(f"{ONNX_FRONTEND}:_broadcast_shape_dims", when=_are_0_and_1)
def empty(*_: Any) -> int:
    return 0
