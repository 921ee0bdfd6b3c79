"""ONNX MaxPool does not give its optional output, the indices."""

import math
from typing import Any

from tvm import relax, te, tirx

from fuzz.fixes.onnx._helpers import OnnxNode, around_onnx

ENTRY = "efd7b5"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "Pool._impl_v1"


@around_onnx("MaxPool", when=lambda node: node.output_count > 1)
def with_indices(node: OnnxNode) -> Any:
    call = node.convert()
    pooled, by_column = node.builder.emit(call), node.attrs.get("storage_order", 0)
    indices = node.builder.emit_te(
        lambda x, y: _first_largest(x, y, call.attrs), node[0], pooled, primfunc_name_hint="indices"
    )
    if by_column:
        indices = node.builder.emit_te(_by_column, indices, relax.ShapeExpr(node.shape()[2:]))
    return relax.Tuple([pooled, indices])


def _first_largest(x: Any, pooled: Any, attrs: Any) -> Any:
    window = [te.reduce_axis((0, tirx.const(int(n), "int64"))) for n in attrs.pool_size]
    steps = list(zip(window, attrs.strides, attrs.dilation, attrs.padding, strict=False))
    none = tirx.max_value("int64")

    def element(*at: Any) -> Any:
        pairs = zip(at[2:], steps, strict=True)
        source = [*at[:2], *(i * stride + k * gap - pad for i, (k, stride, gap, pad) in pairs)]
        flat, inside = 0, []
        for index, extent in zip(source, x.shape, strict=True):
            flat = flat * extent + index
            inside += [index >= 0, index < extent]
        found = tirx.if_then_else(x(*source) < pooled(*at), none, flat)
        return te.min(tirx.if_then_else(tirx.all(*inside), found, none), axis=window)

    return te.compute(pooled.shape, element, name="indices")


def _by_column(indices: Any, extents: Any) -> Any:
    def element(*at: Any) -> Any:
        rest, position = indices(*at), 0
        for extent in list(extents)[::-1]:
            rest, position = rest // extent, position * extent + rest % extent
        return rest * math.prod(extents) + position

    return te.compute(indices.shape, element, name="by_column")
