"""TIRx's reduction in registers ignores which lanes its regions cover, so other lanes store too."""

from typing import Any

import numpy as np

from fuzz.fixes.kit import around
from fuzz.fixes.tirx._registers import holders_of, is_spread
from fuzz.fixes.tirx._shuffles import LOCAL_REDUCTION, reduced_by_axes, what_the_shortcut_overlooks

ENTRY = "b024bb"
FAULT = ("python/tvm/backend/cuda/tile_primitive/reduction/local.py", "_emit_reduction_local_view")


def leaves_lanes_out(call: Any, kind: Any, context: Any) -> bool:
    if not (context.is_warp and is_spread(call.input) and call.config.get("thread_reduce")):
        return False
    is_cut = np.unique(holders_of(call.input)).size < 32 and not call.input.source.layout.replica
    return is_cut and not what_the_shortcut_overlooks(call, kind, context)


@around(LOCAL_REDUCTION, when=leaves_lanes_out)
def by_its_holders(usual: Any, *given: Any) -> Any:
    return reduced_by_axes(*given)
