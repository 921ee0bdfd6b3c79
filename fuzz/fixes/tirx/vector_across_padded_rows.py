"""TIRx's copy to or from registers picks a vector's width without the strides between threads.

Where each thread has a padded row, the later threads' vectors are misaligned.
"""

import math
from typing import Any

from fuzz.fixes.kit import after

ENTRY = "6495b1"
FAULT = ("python/tvm/backend/cuda/tile_primitive/copy/vec_auto_reg.py", "_choose_vec_len")


@after("tvm.backend.cuda.tile_primitive.copy.vec_auto_reg:_choose_vec_len")
def aligned_in_every_thread(
    width: int, bits: int, atoms: Any, own: Any, memory: Any, *_: Any
) -> int:
    """The digits of the memory's layout are in the order of the registers', threads first."""
    threads = math.prod(int(each.extent) for each in own.shard if each.axis.is_thread())
    aligned = width
    for digit in memory.shard:
        if threads > 1 and digit.extent > 1:
            aligned = math.gcd(aligned, int(digit.stride))
        threads //= int(digit.extent)
    return width if aligned == width else aligned
