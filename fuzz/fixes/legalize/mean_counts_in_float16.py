"""The mean of float16 divides by its count as a float16, which ends at 65,504.

A greater constant count is refused. A symbolic one becomes infinite, and so the mean becomes 0.
"""

from typing import Any

from tvm import topi

from fuzz.fixes.kit import around
from fuzz.fixes.legalize._helpers import may_count_past_float16

ENTRY = "928a1d"
FAULT = "python/tvm/relax/transform/legalize_ops/statistical.py", "_te_mean"


def _has_many(x: Any, axis: Any, *_: Any, **__: Any) -> bool:
    return may_count_past_float16(x, x.shape if axis is None else [x.shape[int(n)] for n in axis])


@around("tvm.relax.transform.legalize_ops.statistical:_te_mean", when=_has_many)
def mean_in_float32(mean: Any, x: Any, *rest: Any, **options: Any) -> Any:
    return topi.cast(mean(topi.cast(x, "float32"), *rest, **options), "float16")
