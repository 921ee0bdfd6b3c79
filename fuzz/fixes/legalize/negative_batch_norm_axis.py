"""In training mode, topi's batch_norm looks for a negative axis among the non-negative ones."""

from typing import Any

from fuzz.fixes.kit import around

ENTRY = "750f6c"
FAULT = "python/tvm/topi/nn/batch_norm.py", "batch_norm"


@around(
    "tvm.topi.nn.batch_norm:batch_norm",
    when=lambda *_, axis=None, training=None, **__: training and (axis or 0) < 0,
)
def with_axis_from_the_front(norm: Any, data: Any, *rest: Any, axis: int, **options: Any) -> Any:
    return norm(data, *rest, axis=axis + data.ndim, **options)
