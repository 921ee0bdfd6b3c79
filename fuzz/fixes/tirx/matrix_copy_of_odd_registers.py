"""TIRx's `ldmatrix` copy halves a pair's place to find its word, even where that place is odd."""

from typing import Any

from fuzz.fixes.tirx._registers import register_side, straddles_words
from fuzz.fixes.tirx._variants import MATRIX_COPY, passed_on

ENTRY = "ac28d1"
FAULT = ("python/tvm/backend/cuda/tile_primitive/copy/ld_stmatrix.py", "_emit")


@passed_on(MATRIX_COPY)
def has_an_odd_pair(call: Any, context: Any) -> bool:
    return straddles_words(register_side(call))
