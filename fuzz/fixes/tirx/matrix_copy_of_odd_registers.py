"""TIRx's `ldmatrix` copy halves a pair's place to find its word, even where that place is odd."""

from typing import Any

from fuzz.fixes.tirx._registers import register_side, starts_at_a_multiple
from fuzz.fixes.tirx._variants import MATRIX_COPY, passed_on

ENTRY = "ac28d1"
FAULT = ("python/tvm/backend/cuda/tile_primitive/copy/ld_stmatrix.py", "_emit")


@passed_on(MATRIX_COPY)
def straddles_words(call: Any, context: Any) -> bool:
    own = register_side(call)
    strides = [int(each.stride) for each in own.source.layout.storage().shard if each.extent > 1]
    return not starts_at_a_multiple(own, 2) or any(each % 2 for each in strides if each > 1)
