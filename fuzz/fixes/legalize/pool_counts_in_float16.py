"""An average pool of float16 divides by its window's size as a float16, which ends at 65,504.

An adaptive pool does so too, as when it averages a whole image of 256 by 256.
"""

from typing import Any

from tvm import topi

from fuzz.fixes.kit import around
from fuzz.fixes.legalize._helpers import may_count_past_float16

ENTRY = "dbafba"
FAULT = "include/tvm/topi/nn/pooling.h", "pool_impl_nd"


def _has_a_large_window(x: Any, *given: Any, **options: Any) -> bool:
    """An adaptive window, whose pool is given its layout last, is at most the whole image."""
    if "kernel" in options:
        return options["pool_type"] == "avg" and may_count_past_float16(x, options["kernel"])
    image = (n for n, axis in zip(x.shape, str(given[-1]), strict=False) if axis in "DHW")
    return given[1:2] == ("avg",) and may_count_past_float16(x, image)


def pool_in_float32(pool: Any, x: Any, *rest: Any, **options: Any) -> Any:
    return topi.cast(pool(topi.cast(x, "float32"), *rest, **options), "float16")


for name in ("pool1d", "pool2d", "pool3d", "adaptive_pool1d", "adaptive_pool", "adaptive_pool3d"):
    around(f"tvm.topi.nn.pooling:{name}", when=_has_a_large_window)(pool_in_float32)
