"""With a shape that is known only at run time, ONNX Expand takes it as the result's shape.

It does not broadcast it with the input's.
"""

from typing import Any

import tvm
from tvm import relax

from fuzz.fixes.onnx._helpers import OnnxNode, around_onnx, onnx_all_numbers, onnx_same

ENTRY = "085879"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "Expand._impl_v13"


def _may_differ(node: OnnxNode) -> bool:
    is_tensor = node.dtype(1) and not isinstance(node[1], tvm.ir.GenericConst)
    if not (is_tensor and node.shape(1) and onnx_all_numbers(node.shape(1))):
        return False
    return len(node.shape()) > node.shape(1)[0] or not all(onnx_same(n, 1) for n in node.shape())


@around_onnx("Expand", when=_may_differ)
def broadcast_with_the_input(node: OnnxNode) -> Any:
    if (known := node.traced(node[1])) is not None and onnx_all_numbers(known):
        return node.with_input(1, node.tensor_of(known)).convert()
    missing = len(node.shape()) - node.shape(1)[0]
    old = [1] * -missing + node.shape()
    wanted = relax.op.concat([node.tensor_of([1] * missing), node[1]]) if missing > 0 else node[1]
    is_kept = relax.op.equal(wanted, relax.const(1, "int64"))
    new = node.symbols_of(relax.op.where(is_kept, node.tensor_of(old), wanted))
    pairs = zip(old, new, strict=True)
    return node.stretched(node[0], [a if isinstance(a, int) and a != 1 else b for a, b in pairs])
