"""ONNX Reshape hands relax.reshape a tensor that is computed at run time, and no shape.

Upstream: apache/tvm#20174.
"""

import math
from typing import Any

from tvm import relax

from fuzz.fixes.onnx._helpers import OnnxNode, around_onnx, onnx_all_numbers, onnx_is_empty

ENTRY = "c11bdc"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "Reshape._impl_v13"


@around_onnx(
    "Reshape",
    when=lambda node: (
        node.is_computed(1) and len(node.shape(1)) == 1 and onnx_all_numbers(node.shape(1))
    ),
)
def to_a_shape(node: OnnxNode) -> Any:
    if (known := node.traced(node[1])) is not None and onnx_all_numbers(known):
        return node.with_input(1, node.tensor_of(known)).convert()
    if known is not None and not node.attrs.get("allowzero"):
        return node.with_input(1, relax.ShapeExpr(known)).convert()
    op, wanted, (rank,) = relax.op, node[1], node.shape(1)
    old = node.shape() if node.dtype() else [len(node[0])]
    zero, one = relax.const(0, "int64"), relax.const(1, "int64")
    if not node.attrs.get("allowzero"):
        wanted = op.where(
            op.equal(wanted, zero), node.tensor_of([*old, *[0] * rank][:rank]), wanted
        )
    others = op.maximum(op.abs(op.prod(wanted)), one)
    inferred = op.floor_divide(node.tensor_of([math.prod(old)]), others)
    shape = node.symbols_of(op.where(op.less(wanted, zero), inferred, wanted))
    if onnx_is_empty(old):  # Its definition would divide by the 0.
        return op.zeros(shape, node.dtype() or "int64")
    return node.with_input(1, relax.ShapeExpr(shape)).convert()
