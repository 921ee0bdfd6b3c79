"""TIRx's copy to or from registers has every thread take part, even one with nothing in the region.

Such a thread reads or writes beyond the other side's region.
"""

import math
from typing import Any

import numpy as np

from fuzz.fixes.kit import around
from fuzz.fixes.tirx._registers import copied_by_holders, holders_of, is_spread, register_side

ENTRY = "664aac"
FAULT = ("python/tvm/backend/cuda/tile_primitive/copy/vec_auto_reg.py", "_emit_reg")


def leaves_threads_out(call: Any, context: Any) -> bool:
    side = register_side(call)
    if not is_spread(side) or not all(hasattr(axis.min, "value") for axis in side.region):
        return False
    copies = math.prod(int(each.extent) for each in side.source.layout.replica)
    callers = math.prod(int(each[0]) for each in context.intra.values())
    return np.unique(holders_of(side)).size * copies < callers


@around("tvm.backend.cuda.tile_primitive.copy.vec_auto_reg:_emit_reg", when=leaves_threads_out)
def by_its_holders(usual: Any, call: Any, context: Any) -> Any:
    return copied_by_holders(call, context)
