"""TIRx's copy to or from registers fails where each thread holds one element of the tile.

The fallback then lets thread 0 copy the whole tile. The other threads' values are lost, or the
lowering refuses the copy.
"""

from typing import Any

from fuzz.fixes.kit import around

ENTRY = "976d2f"
FAULT = "python/tvm/backend/cuda/tile_primitive/copy/vec_auto_reg.py", "_split_atoms_for_vec"


@around(
    "tvm.backend.cuda.tile_primitive.copy.vec_auto_reg:_split_atoms_for_vec",
    when=lambda atoms, vec_len: not atoms and vec_len == 1,
)
def with_no_outer_loop(*_: Any) -> list[Any]:
    return []
