"""The ONNX importer makes a scalar that is gathered from a shape into a bare number.

Only its arithmetic, Cast, Range and Unsqueeze expect one. The others take it for a tensor, and
Relax takes it for a vector, so that its sum with a scalar gains an axis.
"""

from typing import Any

import tvm
from tvm import relax

from fuzz.fixes.kit import around
from fuzz.fixes.onnx._helpers import ONNX_FRONTEND, OnnxNode

ENTRY = "d0cba8"
FAULT = ("python/tvm/relax/frontend/onnx/onnx_frontend.py", "Gather._impl_v13")


_INT64 = 7
_TAKE_NUMBERS = {"Add", "Sub", "Mul", "Div", "Mod", "Cast", "Identity", "Range", "Unsqueeze"}


def _is_given_one(importer: Any, name: str, inputs: Any, attrs: Any, *_: Any) -> bool:
    variables = (each for each in inputs if isinstance(each, relax.Var | relax.Call))
    has_scalar = any(getattr(each.ty, "ndim", None) == 0 for each in variables)
    is_misread = name not in _TAKE_NUMBERS or (has_scalar and name != "Range")
    # As an output, a bare number is always an int64.
    is_misread |= name == "Cast" and attrs["to"] != _INT64
    return is_misread and any(map(tvm.ir.is_prim_expr, inputs))


@around(f"{ONNX_FRONTEND}:ONNXGraphImporter._convert_operator", when=_is_given_one)
def as_a_tensor(convert: Any, *arguments: Any) -> Any:
    return OnnxNode(*arguments).with_tensors().convert()
