"""Where a bound of ONNX Slice is symbolic, the importer promises that every bound is in range.

So a negative one does not count from the end, and one past the end is not clamped.
"""

from typing import Any

import tvm
from tvm import relax

from fuzz.fixes.kit import after, nodes
from fuzz.fixes.onnx._helpers import ONNX_FRONTEND, onnx_shape

ENTRY = "c7970c"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "Slice._impl_v13"


@after(f"{ONNX_FRONTEND}:Slice._impl_v13")
def with_clamped_bounds(call: Any, *_: Any) -> Any:
    if not getattr(getattr(call, "attrs", None), "assume_inbound", False):
        return call
    data, *lists = call.args
    axes, begins, ends, steps = (list(each.fields) for each in lists)
    analyzer, shape = tvm.sym.Analyzer(), onnx_shape(data)
    for symbol in {var for each in (*begins, *ends) for var in nodes(each, tvm.tirx.Var)}:
        analyzer.update(symbol, tvm.sym.ConstIntBound(0, tvm.sym.ConstIntBound.POS_INF))
    is_in_range = shape and all(
        analyzer.can_prove(condition)
        for axis, begin, end, step in zip(axes, begins, ends, steps, strict=True)
        for condition in (step > 0, begin >= 0, begin <= end, end <= shape[int(axis)])
    )
    return call if is_in_range else relax.op.strided_slice(data, axes, begins, ends, steps)
