"""Transpose copies a tile to shared memory by one fused loop, even if its rows are too short.

Where their length does not divide the count of threads, CompactBufferAllocation finds no bound for
the tile and keeps every row. The code generator refuses a symbolic number of them.
"""

from typing import Any

from tvm import tirx

from fuzz.fixes.dlight._rules import around_transposition, declines, long_extents

ENTRY = "762ef3"
FAULT = "python/tvm/s_tir/dlight/gpu/transpose.py", "Transpose.apply"
_TILE_WIDTH = 8


@declines("gpu.transpose:Transpose.apply")
def has_short_rows(rule: Any, func: Any, *_: Any) -> bool:
    _before, block, _after = around_transposition(func)
    match [] if block is None else long_extents(block, tirx.IterVar.DataPar):
        case [tirx.IntImm() as width, rows] if not isinstance(rows, tirx.IntImm):
            return bool(width.value < _TILE_WIDTH and _TILE_WIDTH % max(width.value, 1))
    return False
