"""The operator table: one row for each Relax operator, with all there is to know about it."""

from generators.ops import (
    elementwise,
    indexing,
    layout,
    linear_algebra,
    normalization,
    reduction,
    resize,
    window,
)
from generators.ops.op import Op

_TOPICS = (elementwise, reduction, linear_algebra, window, resize, normalization, layout, indexing)
OPS: dict[str, Op] = {op.name: op for topic in _TOPICS for op in topic.ROWS}

__all__ = ["OPS", "Op"]
