"""`SMEMPool.alloc` sets aside as many elements as a tile has, though its layout may reach further.

The next tile then overlaps a padded one.
"""

from typing import Any

import tvm

from fuzz.fixes.kit import after_in_place

ENTRY = "d119a6"
FAULT = ("python/tvm/backend/cuda/lang/alloc_pool.py", "SMEMPool.alloc")


@after_in_place("tvm.backend.cuda.lang.alloc_pool:SMEMPool.alloc")
def by_its_span(
    tile: Any, pool: Any, shape: Any, dtype: str = "float32", *_: Any, **options: Any
) -> bool:
    layout: Any = options.get("layout")
    gaps = getattr(layout.span() - layout.size(), "value", 0) if hasattr(layout, "span") else 0
    if gaps > 0:
        pool.move_base_to(pool.offset + (gaps * tvm.DataType(dtype).bits + 7) // 8)
    return gaps > 0
