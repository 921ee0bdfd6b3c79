"""TIRx's shortcut for a warp's reduction pairs the registers of its source and result one to one.

It looks at neither axes nor regions, so it does not combine the elements that one lane holds.
"""

from typing import Any

from fuzz.fixes.kit import around
from fuzz.fixes.tirx._shuffles import LOCAL_REDUCTION, reduced_by_axes, what_the_shortcut_overlooks

ENTRY = "8a0bf4"
FAULT = ("python/tvm/backend/cuda/tile_primitive/reduction/local.py", "_gen_warp_shuffle_reduce")


@around(LOCAL_REDUCTION, when=lambda *given: what_the_shortcut_overlooks(*given) == "elements")
def by_its_axes(usual: Any, *given: Any) -> Any:
    return reduced_by_axes(*given)
