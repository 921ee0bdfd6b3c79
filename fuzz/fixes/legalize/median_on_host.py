"""median is legalised to a sort on the host, and that call ends up inside a kernel."""

import math
from typing import Any

import tvm
import tvm_ffi
from tvm import relax

from fuzz.fixes.codegen._kernels import calls
from fuzz.fixes.kit import before_pass

ENTRY = "bd5917"
FAULT = "python/tvm/relax/transform/legalize_ops/statistical.py", "_te_median"


@before_pass("tvm.relax.backend.dispatch_sort_scan:DispatchSortScan", of=tvm.IRModule)
def by_argsort(mod: Any) -> Any:
    """That pass then gives the argsort a kernel of the target's own."""
    edited = mod
    for name, old in mod.functions_items():
        if isinstance(old, relax.Function):
            new = tvm_ffi.structural_map(old, (tvm.ir.Call, _middle))
            if not new.same_as(old):
                edited = edited.clone()
                edited[name] = new
    return mod if edited is mod else relax.transform.Normalize()(edited)


def _middle(call: Any) -> Any:
    if not calls(call, "relax.median") or len(axes := call.attrs.axis or ()) > 1:
        return call
    (data,) = call.args
    if not isinstance(data.ty.shape, relax.ShapeExpr):
        return call
    shape = list(data.ty.shape.values)
    axis = int(axes[0]) % len(shape) if axes else 0
    count = shape[axis] if axes else math.prod(shape)
    data = data if axes else relax.op.reshape(data, [count])
    order, middle = relax.op.argsort(data, axis, dtype="int64"), (count - 1) // 2
    index = relax.op.strided_slice(order, [axis], [middle], [middle + 1], assume_inbound=True)
    value = relax.op.gather_elements(data, index, axis)
    if not axes:
        return relax.op.reshape(value, call.ty.shape)
    return relax.Tuple(
        [each if call.attrs.keepdims else relax.op.squeeze(each, axis) for each in (value, index)]
    )
