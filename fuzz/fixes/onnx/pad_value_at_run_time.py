"""ONNX Pad reads `constant_value` as a constant without checking that it is one."""

from typing import Any

import numpy as np
from tvm import relax, te, tirx

from fuzz.fixes.onnx._helpers import OnnxNode, around_onnx

ENTRY = "08d4e2"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "Pad._parse_pads_and_axes"


@around_onnx("Pad", when=lambda node: node.is_computed(2) and node.has_shape())
def read_by_the_kernel(node: OnnxNode) -> Any:
    if node.attrs.get("mode", b"constant") != b"constant" or node.is_computed(3):
        # The other modes have no use for the value, and TVM refuses computed axes.
        return node.with_input(2, None).convert()
    rank = len(node.shape())
    axes = range(rank) if node[3] is None else node.constant(3)
    # Spreads a pad for each of those axes over all axes.
    spread = np.eye(rank, dtype="int64")[list(axes)]
    if node.is_computed(1):
        rows = relax.op.reshape(node[1], [2, -1, 1])
        pads = node.builder.emit(
            relax.op.sum(relax.op.multiply(rows, relax.const(spread, "int64")), 1)
        )
        shape = node.symbols_of(relax.op.add(node.tensor_of(node.shape()), relax.op.sum(pads, 0)))
    else:
        spread_pads = node.constant(1).reshape(2, -1) @ spread
        shape = [n + int(more) for n, more in zip(node.shape(), spread_pads.sum(0), strict=True)]
        pads = relax.const(spread_pads, "int64")
    return node.builder.emit_te(_pad, node[0], pads, node[2], relax.ShapeExpr(shape))


def _pad(x: Any, pads: Any, value: Any, shape: Any) -> Any:
    def element(*indices: Any) -> Any:
        source = [index - pads[0, axis] for axis, index in enumerate(indices)]
        inside = [tirx.all(i >= 0, i < n) for i, n in zip(source, x.shape, strict=True)]
        return tirx.if_then_else(tirx.all(*inside), x(*source), value(*[0] * value.ndim))

    return te.compute(shape, element, name="pad")
