"""A view of a tile as another dtype scales the strides between threads, as it does memory's."""

from typing import Any

from fuzz.fixes.kit import around
from fuzz.fixes.tirx._layouts import with_strides

ENTRY = "2543e0"
FAULT = ("python/tvm/tirx/layout.py", "Layout.pack")


def steps_through_threads(layout: Any, *_: Any) -> bool:
    return any(each.axis.is_thread() for each in getattr(layout, "shard", ()))


@around("tvm.tirx.layout:Layout.pack", when=steps_through_threads)
@around("tvm.tirx.layout:Layout.unpack", when=steps_through_threads)
def on_the_same_threads(usual: Any, layout: Any, ratio: int) -> Any:
    return with_strides(
        usual(layout, ratio),
        lambda n, digit: (layout.shard[n] if digit.axis.is_thread() else digit).stride,
    )
