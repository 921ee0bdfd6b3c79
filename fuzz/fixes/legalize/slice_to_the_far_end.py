"""A slice to the far end of a symbolic axis keeps the largest int64 in its extent.

Arithmetic on that extent overflows, first in CompactBufferAllocation. A reversal is such a slice.
"""

from typing import Any

from tvm import relax, tirx

from fuzz.fixes.kit import after

ENTRY = "120540"
FAULT = "include/tvm/topi/transform.h", "DynamicCanonicalizeIndex"

# No axis is this long.
_FAR = 2**62


@after("tvm.relax.op.index:strided_slice")
def with_near_ends(call: Any, *_: Any, **__: Any) -> Any:
    data, axes, begins, ends, *rest = call.args
    shape = getattr(data.ty, "shape", None)
    lists = [axes, begins, ends, *rest]
    if not isinstance(shape, relax.ShapeExpr) or not all(isinstance(e, relax.Tuple) for e in lists):
        return call
    steps = rest[0].fields if rest else [tirx.const(1)] * len(axes.fields)
    if call.attrs.assume_inbound or not all(
        isinstance(e, tirx.IntImm) for e in (*axes.fields, *steps)
    ):
        return call
    moved = []

    def near(index: Any, axis: Any, step: Any) -> Any:
        extent = shape.values[int(axis)]
        if isinstance(extent, tirx.IntImm) or not isinstance(index, tirx.IntImm):
            return index
        if abs(index.value) < _FAR:
            return index
        moved.append(index)
        if index.value < 0:
            return -extent - 1
        return extent if step.value > 0 else extent - 1

    bounds = [relax.Tuple([*map(near, each.fields, axes.fields, steps)]) for each in (begins, ends)]
    return relax.Call(call.op, [data, axes, *bounds, *rest], call.attrs) if moved else call
