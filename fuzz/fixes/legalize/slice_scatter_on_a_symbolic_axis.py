"""slice_scatter needs a constant extent on its axis, though Relax accepts a symbolic one."""

from typing import Any

from tvm import te, tirx

from fuzz.fixes.kit import around
from fuzz.fixes.legalize._helpers import constant_of

ENTRY = "6c5620"
FAULT = "python/tvm/topi/slice_scatter.py", "slice_scatter"


def is_symbolic(data: Any, source: Any, start: Any, end: Any, step: Any, axis: int) -> bool:
    return constant_of(data.shape[axis]) is None


@around("tvm.topi.slice_scatter:slice_scatter", when=is_symbolic)
def by_its_formula(
    _: Any, data: Any, source: Any, start: Any, end: Any, step: Any, axis: int
) -> Any:
    axis %= data.ndim

    def element(*i: Any) -> Any:
        offset = i[axis] - start
        is_taken = tirx.all(offset >= 0, i[axis] < end, offset % step == 0)
        return tirx.if_then_else(
            is_taken, source(*i[:axis], offset // step, *i[axis + 1 :]), data(*i)
        )

    return [te.compute(data.shape, element, "slice_scatter")]
