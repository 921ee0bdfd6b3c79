"""TIRx's last resort for a copy lets one thread do it all, even where many threads hold the tile.

The lowering then fails with an internal error.
"""

from typing import Any

from fuzz.fixes.kit import around
from fuzz.fixes.tirx._registers import copied_by_holders, is_spread, register_side

ENTRY = "b8b039"
FAULT = ("python/tvm/backend/cuda/tile_primitive/copy/fallback.py", "_emit_fallback")


def has_a_spread_side(call: Any, context: Any) -> bool:
    side = register_side(call)
    return side is not None and is_spread(side)


@around("tvm.backend.cuda.tile_primitive.copy.fallback:_emit_fallback", when=has_a_spread_side)
def by_its_holders(usual: Any, call: Any, context: Any) -> Any:
    return copied_by_holders(call, context)
