"""The operator table: one row for each Relax operator, with all there is to know about it."""

from generators.ops import elementwise, layout, linear_algebra, reduction
from generators.ops.op import Op

_TOPICS = (elementwise, reduction, linear_algebra, layout)
OPS: dict[str, Op] = {op.name: op for topic in _TOPICS for op in topic.ROWS}

__all__ = ["OPS", "Op"]
