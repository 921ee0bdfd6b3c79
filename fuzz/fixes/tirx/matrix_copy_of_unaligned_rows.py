"""TIRx's `ldmatrix` copy checks that rows are 16 bytes apart, but not where the first starts."""

from typing import Any

from fuzz.fixes.tirx._registers import starts_at_a_multiple
from fuzz.fixes.tirx._variants import MATRIX_COPY, passed_on

ENTRY = "8697a7"
FAULT = ("python/tvm/backend/cuda/tile_primitive/copy/ld_stmatrix.py", "_emit")


@passed_on(MATRIX_COPY)
def starts_within_a_row(call: Any, context: Any) -> bool:
    return not all(
        starts_at_a_multiple(each, 8) for each in call.args[:2] if each.source.scope() != "local"
    )
