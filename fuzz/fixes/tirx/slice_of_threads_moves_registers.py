"""`sub` along an axis that threads share adds its start to the address, and not to the thread."""

import math
from typing import Any

from fuzz.fixes.kit import around
from fuzz.fixes.tirx._layouts import start_of, starting_at

ENTRY = "0d7f5b"
FAULT = ("python/tvm/tirx/_buffer_view.py", "_view_narrow")


def _digits_of(tile: Any, axis: int) -> list[Any]:
    grouped, ends = tile.layout.group(list(tile.shape))
    return [*grouped.shard][ends[axis] : ends[axis + 1]]


def skips_threads(tile: Any, axis: int, start: Any, length: Any) -> bool:
    is_shifted = tile.scope() == "local" and isinstance(start, int) and start > 0
    return (
        is_shifted and hasattr(tile.layout, "shard") and _digits_of(tile, axis)[0].axis.is_thread()
    )


@around("tvm.tirx._buffer_view:_view_narrow", when=skips_threads)
def from_a_later_thread(usual: Any, tile: Any, axis: int, start: int, length: Any) -> Any:
    # The first is for its checks.
    _, first = usual(tile, axis, start, length), usual(tile, axis, 0, length)
    outer, *inner = _digits_of(tile, axis)
    skipped = start // math.prod(int(each.extent) for each in inner) * outer.stride
    name = outer.axis.name
    layout = starting_at(first.layout, start_of(first.layout, name) + skipped, name)
    return first.view(*first.shape, layout=layout)
