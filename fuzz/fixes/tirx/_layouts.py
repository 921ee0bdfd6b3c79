"""Reads a tile's layout, and makes copies of it with one thing changed."""

from collections.abc import Callable
from typing import Any

from tvm import tirx
from tvm.tirx.layout import Axis, Iter, TileLayout


def start_of(layout: Any, axis: str = "m") -> Any:
    return sum(each for key, each in getattr(layout, "offset", {}).items() if key.name == axis)


def starting_at(layout: Any, start: Any, axis: str = "m") -> Any:
    offsets = {key: each for key, each in layout.offset.items() if key.name != axis}
    offsets[Axis.get(axis)] = start
    return TileLayout.from_iters(list(layout.shard), list(layout.replica), offsets)


def with_strides(layout: Any, stride_of: Callable[[int, Any], Any]) -> Any:
    """`stride_of` is given each digit's place, and the digit."""
    digits = [
        Iter(each.extent, stride_of(n, each), each.axis) for n, each in enumerate(layout.shard)
    ]
    return TileLayout.from_iters(digits, list(layout.replica), dict(layout.offset))


def copied_extents(call: Any) -> list[int]:
    return [int(each.extent) for each in call.args[0].region if each.extent > 1]


def allocated_with(tile: Any, span: Any) -> Any:
    """Its allocation, as a view of so many elements."""
    kept = {"scope": tile.scope(), "data_alignment": tile.data_alignment}
    whole = tirx.decl_buffer((span,), tile.dtype, f"{tile.name}_span", **kept)
    return tirx.SeqStmt([tirx.AllocBuffer(whole), tirx.DeclBuffer(tile, data=whole.data)])
