"""TIRx's shortcut for a warp's reduction ignores `accum`, so the old result is lost."""

from typing import Any

from fuzz.fixes.kit import around
from fuzz.fixes.tirx._shuffles import LOCAL_REDUCTION, reduced_by_axes, what_the_shortcut_overlooks

ENTRY = "bd7da5"
FAULT = ("python/tvm/backend/cuda/tile_primitive/reduction/local.py", "_gen_warp_shuffle_reduce")


@around(LOCAL_REDUCTION, when=lambda *given: what_the_shortcut_overlooks(*given) == "result")
def by_its_axes(usual: Any, *given: Any) -> Any:
    return reduced_by_axes(*given)
