"""The gradient of max_pool2d reads past its array of indices.

It tests that a window is not before the first that holds the element, but not that it exists.
"""

from typing import Any

from tvm import tirx

from fuzz.fixes.kit import after
from fuzz.fixes.legalize._helpers import recomputed

ENTRY = "5a8d0b"
FAULT = "include/tvm/topi/nn/pooling.h", "pool_grad_impl"


@after("tvm.topi.nn.pooling:pool_grad")
def of_windows_that_exist(result: Any, gradient: Any, *_: Any, **pool: Any) -> Any:
    if pool.get("pool_type") != "max":
        return result
    (total,), tests = result.op.body, []
    for n, axis in enumerate(map(pool.get("layout", "NCHW").index, "HW")):
        stride, padding, count = pool["stride"][n], pool["padding"][n], gradient.shape[axis]
        last = (result.shape[axis] - 1 + padding) // stride
        if not (isinstance(last - count, tirx.IntImm) and int(last - count) < 0):
            window = (result.op.axis[axis].var + padding) // stride - total.axis[n].var
            tests.append(window < count)
    if not tests:
        return result
    term = tirx.if_then_else(tirx.all(*tests), total.source[0], tirx.const(0, result.dtype))
    body = tirx.Reduce(total.combiner, [term], total.axis, total.condition, 0)
    return recomputed(result, body=body)
