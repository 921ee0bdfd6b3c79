"""The gradient of take asserts that the indices have one axis."""

import math
from typing import Any

from tvm import relax

from fuzz.fixes.kit import around_rule

ENTRY = "4fa48d"
FAULT = "python/tvm/relax/transform/legalize_ops/grad.py", "_grad_take_backward"


@around_rule(
    "relax.grad.take_backward", "FLegalize", when=lambda _, call: call.args[2].ty.ndim != 1
)
def with_flat_indices(legalize: Any, builder: Any, call: Any) -> Any:
    (gradient, data, indices), axis = call.args, call.attrs.axis
    count = math.prod(indices.ty.shape.values)
    shape = [count] if axis is None else list(data.ty.shape.values)
    shape[int(axis or 0)] = count
    operands = [relax.op.reshape(gradient, shape), data, relax.op.reshape(indices, [count])]
    return relax.Call(call.op, operands, call.attrs)
