"""TIRx's reduction in registers looks up the result's axes by the source's numbers.

They differ where the result lacks a reduced axis that comes before a kept one.
"""

from typing import Any

from fuzz.fixes.kit import around
from fuzz.fixes.tirx._registers import is_spread
from fuzz.fixes.tirx._shuffles import LOCAL_REDUCTION, reduced_axes, reduced_by_axes

ENTRY = "715062"
FAULT = ("python/tvm/backend/cuda/tile_primitive/reduction/local.py", "_emit_reduction_local_view")


def has_shifted_axes(call: Any, kind: Any, context: Any) -> bool:
    rank, axes = len(call.input.region), reduced_axes(call)
    is_shifted = len(call.output.region) == rank - len(axes) > min(axes)
    return is_shifted and is_spread(call.input) and not call.output.source.layout.replica


@around(LOCAL_REDUCTION, when=has_shifted_axes)
def by_its_axes(usual: Any, *given: Any) -> Any:
    return reduced_by_axes(*given)
