"""TIRx's copy picks `ldmatrix` or `stmatrix` by layouts alone, though they move 16-bit elements."""

from typing import Any

import tvm

from fuzz.fixes.tirx._variants import MATRIX_COPY, passed_on

ENTRY = "d2fe43"
FAULT = ("python/tvm/backend/cuda/tile_primitive/copy/ld_stmatrix.py", "_is_ldstmatrix")


@passed_on(MATRIX_COPY)
def has_another_width(call: Any, context: Any) -> bool:
    return bool(tvm.DataType(str(call.args[0].source.dtype)).bits != 16)
