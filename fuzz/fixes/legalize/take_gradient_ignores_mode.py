"""The gradient of take ignores the mode, so it writes out of bounds where take wraps or clips."""

import math
from typing import Any

from tvm import relax

from fuzz.fixes.kit import around_rule

ENTRY = "6aa1ca"
FAULT = "python/tvm/relax/op/_op_gradient.py", "take_grad"


@around_rule(
    "relax.take", "FPrimalGradient", when=lambda _, call, *__: call.attrs.mode in ("wrap", "clip")
)
def at_the_indices_taken(usual: Any, result: Any, call: Any, gradient: Any, builder: Any) -> Any:
    (data, indices), axis = call.args, call.attrs.axis
    shape = data.ty.shape.values
    extent = math.prod(shape) if axis is None else shape[int(axis)]
    indices = relax.op.astype(indices, "int64")
    if call.attrs.mode == "wrap":
        size = relax.op.shape_to_tensor(relax.ShapeExpr([extent]))
        taken = relax.op.floor_mod(indices, relax.op.squeeze(size))
    else:
        taken = relax.op.clip(indices, 0, extent - 1)
    return usual(result, relax.Call(call.op, [data, taken], call.attrs), gradient, builder)
