"""TIRx's shortcut for a warp's reduction counts the lanes that share a result, not their stride.

It always combines adjacent lanes, so a sum down the columns of a fragment adds along its rows.
"""

from typing import Any

from fuzz.fixes.kit import around
from fuzz.fixes.tirx._shuffles import LOCAL_REDUCTION, reduced_by_axes, what_the_shortcut_overlooks

ENTRY = "8ac19c"
FAULT = ("python/tvm/backend/cuda/tile_primitive/reduction/local.py", "_analyze_shuffle_reduce")


@around(LOCAL_REDUCTION, when=lambda *given: what_the_shortcut_overlooks(*given) == "lanes")
def by_its_axes(usual: Any, *given: Any) -> Any:
    return reduced_by_axes(*given)
