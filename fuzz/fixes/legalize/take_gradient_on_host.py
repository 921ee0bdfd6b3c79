"""The gradient of take is a loop with no threads, so it runs on the host with device pointers."""

from typing import Any

import tvm
from tvm import relax

from fuzz.fixes.kit import around_rule

ENTRY = "43eb98"
FAULT = "python/tvm/relax/transform/legalize_ops/grad.py", "_grad_take_backward"


def is_for_a_gpu(builder: Any, call: Any) -> bool:
    target = tvm.target.Target.current(allow_none=True)
    return target is not None and "gpu" in target.keys and call.args[2].ty.ndim == 1


@around_rule("relax.grad.take_backward", "FLegalize", when=is_for_a_gpu)
def as_a_scatter(legalize: Any, builder: Any, call: Any) -> Any:
    (gradient, data, indices), op = call.args, relax.op
    zeros = op.zeros_like(data)
    if call.attrs.axis is None:
        flat = op.scatter_elements(op.flatten(zeros), indices, gradient, 0, "add")
        return op.reshape(flat, data.ty.shape)
    axis = int(call.attrs.axis) % data.ty.ndim
    others = [n for n in range(data.ty.ndim) if n != axis]
    spread = op.broadcast_to(op.expand_dims(indices, others), gradient.ty.shape)
    return op.scatter_elements(zeros, spread, gradient, axis, "add")
