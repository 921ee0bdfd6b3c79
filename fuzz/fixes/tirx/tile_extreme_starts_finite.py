"""TIRx's max and min start from the most extreme finite float, which a masked row then gets."""

import math
from typing import Any

from tvm import tirx

from fuzz.fixes.kit import around

ENTRY = "3664db"
FAULT = ("python/tvm/backend/cuda/tile_primitive/reduction/utils.py", "reduce_default_value_table")


@around(
    "tvm.backend.cuda.tile_primitive.reduction.utils:reduce_default_value_table",
    when=lambda dtype: "float" in str(dtype),
)
def from_infinity(usual: Any, dtype: Any) -> Any:
    def infinite(start: Any) -> Any:
        is_extreme = isinstance(start, tirx.FloatImm)
        return (
            tirx.Cast(dtype, tirx.const(start.value * math.inf, "float32")) if is_extreme else start
        )

    return {kind: infinite(start) for kind, start in usual(dtype).items()}
