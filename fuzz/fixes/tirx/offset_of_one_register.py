"""A thread's view of a tile where it holds one element has no digits, and so loses its offset."""

from typing import Any

from tvm import tirx
from tvm.tirx.layout import Iter, TileLayout

from fuzz.fixes.kit import after, before_pass, rewrite
from fuzz.fixes.tirx._layouts import allocated_with, start_of

ENTRY = "c41472"
FAULT = ("python/tvm/tirx/layout.py", "Layout.storage")


@after("tvm.tirx.layout:Layout.storage")
def with_one_digit(own: Any, *_: Any) -> Any:
    if not isinstance(own, TileLayout) or own.shard or not own.offset:
        return own
    return TileLayout.from_iters([Iter(1, 1, "m")], list(own.replica), dict(own.offset))


@before_pass("tvm.tirx.transform:LowerTIRx")
def with_room_for_it(function: Any) -> Any:
    def edited(allocation: Any) -> Any:
        layout = allocation.buffer.layout
        if not isinstance(layout, TileLayout) or any(e.axis.is_memory() for e in layout.shard):
            return allocation
        start = start_of(layout)
        is_moved = isinstance(start, tirx.IntImm) and allocation.buffer.scope() == "local"
        return allocated_with(allocation.buffer, start + 1) if is_moved else allocation

    return rewrite(function, tirx.AllocBuffer, edited)
