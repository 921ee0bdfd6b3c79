"""ONNX Equal compares a shape's extents by their form, as it imports them.

So an extent is never equal to a constant's element, nor a symbol to its own value.
"""

from typing import Any

from tvm import relax

from fuzz.fixes.onnx._helpers import OnnxNode, around_onnx

ENTRY = "f5878c"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "Equal._impl_v13"


def _may_be_equal(node: OnnxNode) -> bool:
    """Exporters compare a shape with -1, which no extent is."""
    has_shape = any(isinstance(each, relax.ShapeExpr) for each in node.inputs)
    constants = (node.constant(n) for n in (0, 1))
    return has_shape and not any(each is not None and (each < 0).all() for each in constants)


@around_onnx("Equal", when=_may_be_equal)
def compared_as_tensors(node: OnnxNode) -> Any:
    return node.with_tensors().convert()
