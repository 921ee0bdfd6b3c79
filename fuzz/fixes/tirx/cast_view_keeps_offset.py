"""A view of a tile as another dtype keeps its layout's offset, which counts the old elements.

`gemm` and the copies of a forced width make such views of their operands.
"""

from typing import Any

from fuzz.fixes.kit import around
from fuzz.fixes.tirx._layouts import start_of, starting_at

ENTRY = "b61859"
FAULT = ("python/tvm/tirx/layout.py", "Layout.pack")


def has_a_start(layout: Any, *_: Any) -> bool:
    return bool(getattr(start_of(layout), "value", not isinstance(start_of(layout), int)))


@around("tvm.tirx.layout:Layout.pack", when=has_a_start)
def in_wider_elements(usual: Any, layout: Any, ratio: int) -> Any:
    return starting_at(usual(layout, ratio), start_of(layout) // ratio)


@around("tvm.tirx.layout:Layout.unpack", when=has_a_start)
def in_narrower_elements(usual: Any, layout: Any, ratio: int) -> Any:
    return starting_at(usual(layout, ratio), start_of(layout) * ratio)
