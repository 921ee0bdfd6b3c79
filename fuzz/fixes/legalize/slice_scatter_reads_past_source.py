"""slice_scatter clamps its source index to the destination's extent.

So it reads past the source, for elements that are then discarded.
"""

from typing import Any

from tvm import te, tirx, topi

from fuzz.fixes.kit import around
from fuzz.fixes.legalize._helpers import are_provably_equal, constant_of

ENTRY = "d35847"
FAULT = "python/tvm/topi/slice_scatter.py", "slice_scatter"


def has_a_shorter_source(
    data: Any, source: Any, start: Any, end: Any, step: Any, axis: int
) -> bool:
    return not are_provably_equal(source.shape[axis], data.shape[axis])


@around("tvm.topi.slice_scatter:slice_scatter", when=has_a_shorter_source)
def from_a_longer_source(
    scatter: Any, data: Any, source: Any, start: Any, end: Any, step: Any, axis: int
) -> Any:
    axis, length = axis % data.ndim, source.shape[axis]
    if constant_of(length) == 0:
        return topi.identity(data)

    def element(*i: Any) -> Any:
        return source(*i[:axis], tirx.min(i[axis], length - 1), *i[axis + 1 :])

    return scatter(data, te.compute(data.shape, element, "lengthened"), start, end, step, axis)
