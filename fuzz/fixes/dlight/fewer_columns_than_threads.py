"""LowBatchGEMV stores one column for each thread with no guard, so a product with fewer columns
than threads overruns its output.

The later stages bind a loop of the columns alone to the threads, and LiftThreadBinding gives every
loop of one axis the extent of the first.
"""

from typing import Any

from tvm import tirx

from fuzz.fixes.kit import around

ENTRY = "760ad5"
FAULT = "python/tvm/s_tir/dlight/gpu/low_batch_gemv.py", "LowBatchGEMV.sch_outer_reduction"

# The rule's own number, along the columns.
_THREADS = 32


def _has_few_columns(rule: Any, sch: Any, target: Any, block: Any, *_: Any) -> bool:
    columns = sch.get(sch.get_loops(block)[1]).extent
    return isinstance(columns, tirx.IntImm) and columns.value < _THREADS


class _Padding:
    """A schedule that pads each loop that it binds along the columns, which gives it a guard."""

    def __init__(self, sch: Any) -> None:
        self._sch = sch

    def __getattr__(self, name: str) -> Any:
        return getattr(self._sch, name)

    def bind(self, loop: Any, axis: str) -> None:
        if axis == "threadIdx.x" and int(self._sch.get(loop).extent) < _THREADS:
            loop = self._sch.fuse(*self._sch.split(loop, [None, _THREADS]))
        self._sch.bind(loop, axis)


@around(
    "tvm.s_tir.dlight.gpu.low_batch_gemv:LowBatchGEMV.sch_outer_reduction", when=_has_few_columns
)
def pad_the_columns(schedule: Any, rule: Any, sch: Any, *rest: Any) -> Any:
    return schedule(rule, _Padding(sch), *rest)
