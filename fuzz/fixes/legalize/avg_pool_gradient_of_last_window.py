"""With ceil_mode and count_include_pad, avg_pool2d's gradient divides the last window by its size.

The pool itself counts only the part inside the padding.
"""

from typing import Any

from tvm import te, tirx

from fuzz.fixes.kit import around

ENTRY = "721c27"
FAULT = "include/tvm/topi/nn/pooling.h", "pool_grad_impl"


def may_overhang(*_: Any, **pool: Any) -> bool:
    is_average = pool.get("pool_type") == "avg"
    return bool(is_average and pool.get("ceil_mode") and pool.get("count_include_pad", True))


@around("tvm.topi.nn.pooling:pool_grad", when=may_overhang)
def by_the_part_inside(usual: Any, gradient: Any, data: Any, **pool: Any) -> Any:
    def scaled(*i: Any) -> Any:
        value = gradient(*i)
        for n, axis in enumerate(map(pool.get("layout", "NCHW").index, "HW")):
            size, padded = pool["kernel"][n], data.shape[axis] + sum(pool["padding"][n::2])
            inside = tirx.min(size, padded - i[axis] * pool["stride"][n])
            value *= tirx.const(size, gradient.dtype) / inside.astype(gradient.dtype)
        return value

    return usual(te.compute(gradient.shape, scaled, "scaled"), data, **pool)
