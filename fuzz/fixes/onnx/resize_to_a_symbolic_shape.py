"""ONNX Resize reads each of its sizes as a number, so it fails if one of them is a symbol.

That is so for the batch too, which it then leaves out.
"""

from typing import Any

from tvm import relax

from fuzz.fixes.kit import around
from fuzz.fixes.onnx._helpers import ONNX_FRONTEND, onnx_all_numbers, onnx_extents

ENTRY = "0ab76f"
FAULT = ("python/tvm/relax/frontend/onnx/onnx_frontend.py", "Resize._impl_v18")


def _has_a_symbolic_batch(cls: Any, builder: Any, inputs: Any, *_: Any) -> bool:
    sizes = onnx_extents(inputs[3].values) if isinstance(inputs[3], relax.ShapeExpr) else []
    return onnx_all_numbers(sizes[2:]) and not onnx_all_numbers(sizes)


@around(f"{ONNX_FRONTEND}:Resize._impl_v18", when=_has_a_symbolic_batch)
def with_numbers_to_leave_out(convert: Any, cls: Any, builder: Any, inputs: Any, *rest: Any) -> Any:
    sizes = relax.ShapeExpr([1, 1, *inputs[3].values[2:]])
    return convert(cls, builder, [*inputs[:3], sizes], *rest)
