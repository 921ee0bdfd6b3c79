"""TIRx's copy from registers picks `stmatrix` on any card, though it needs sm_90."""

from typing import Any

from fuzz.fixes.tirx._variants import MATRIX_COPY, passed_on

ENTRY = "2335da"
FAULT = ("python/tvm/backend/cuda/tile_primitive/copy/ld_stmatrix.py", "_is_ldstmatrix")


@passed_on(MATRIX_COPY)
def needs_a_later_card(call: Any, context: Any) -> bool:
    capability = int(str(context.target.arch).removeprefix("sm_").rstrip("af"))
    return call.args[1].source.scope() == "local" and capability < 90
