"""A thread's view of a tile where it holds one element has no digits, and so loses its offset."""

from typing import Any

from tvm.tirx.layout import Iter, TileLayout

from fuzz.fixes.kit import after

ENTRY = "c41472"
FAULT = ("python/tvm/tirx/layout.py", "Layout.storage")


@after("tvm.tirx.layout:Layout.storage")
def with_one_digit(own: Any, *_: Any) -> Any:
    if not isinstance(own, TileLayout) or own.shard or not own.offset:
        return own
    return TileLayout.from_iters([Iter(1, 1, "m")], list(own.replica), dict(own.offset))
