"""`SMEMPool.alloc` does not align a tile to its dtype unless it is asked to.

The tile's start is then rounded down to a whole element, into the tile before it.
"""

from typing import Any

import tvm

from fuzz.fixes.kit import around

ENTRY = "8a50d8"
FAULT = ("python/tvm/backend/cuda/lang/alloc_pool.py", "SMEMPool.alloc")


def bytes_short(pool: Any, shape: Any, dtype: str = "float32", *_: Any, **options: Any) -> int:
    is_placed = isinstance(pool.offset, int) and not options.get("align")
    return -pool.offset % tvm.DataType(dtype).itemsize if is_placed else 0


@around("tvm.backend.cuda.lang.alloc_pool:SMEMPool.alloc", when=bytes_short)
def at_a_whole_element(usual: Any, pool: Any, *arguments: Any, **options: Any) -> Any:
    pool.move_base_to(pool.offset + bytes_short(pool, *arguments, **options))
    return usual(pool, *arguments, **options)
