"""ONNX Concat passes a mixture of shapes and tensors on to an operator that takes only tensors.

It deals with shapes only where all of its inputs are shapes or constants.
"""

from typing import Any

from tvm import relax

from fuzz.fixes.onnx._helpers import OnnxNode, around_onnx

ENTRY = "75123b"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "Concat._impl_v13"


def _is_a_mixture(node: OnnxNode) -> bool:
    has_shape = any(isinstance(each, relax.ShapeExpr) for each in node.inputs)
    return has_shape and any(map(node.is_computed, range(len(node.inputs))))


@around_onnx("Concat", when=_is_a_mixture)
def all_alike(node: OnnxNode) -> Any:
    lists = [node.traced(each) for each in node.inputs]
    # Shapes are the better kind, since the extents stay known.
    if all(each is not None for each in lists):
        return node.with_inputs(*map(relax.ShapeExpr, lists)).convert()
    tensors = [
        node.tensor_of(each.values) if isinstance(each, relax.ShapeExpr) else each
        for each in node.inputs
    ]
    return node.with_inputs(*tensors).convert()
