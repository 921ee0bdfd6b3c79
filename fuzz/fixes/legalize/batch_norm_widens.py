"""batch_norm of a half type returns float32, which is the type that its epsilon is given."""

from typing import Any

from tvm import topi

from fuzz.fixes.kit import after

ENTRY = "25d9c4"
FAULT = "python/tvm/topi/nn/batch_norm.py", "batch_norm"


@after("tvm.topi.nn.batch_norm:batch_norm")
def in_the_operands_types(
    results: Any,
    data: Any,
    gamma: Any,
    beta: Any,
    moving_mean: Any,
    moving_var: Any,
    *_: Any,
    **__: Any,
) -> Any:
    if str(data.dtype) not in ("float16", "bfloat16"):
        return results
    pairs = zip(results, (data, moving_mean, moving_var), strict=True)
    return [new if new.dtype == old.dtype else topi.cast(new, old.dtype) for new, old in pairs]
