"""TIRx's copies add a layout's offset twice.

They take the address of a tile's first element, which has it, and add a place that has it too.
"""

from typing import Any

import tvm

from fuzz.fixes.kit import around, nodes

ENTRY = "63e39e"
FAULT = ("python/tvm/backend/cuda/tile_primitive/copy/vec_auto_reg.py", "_ptr_off")


def offset_at(pointer: Any, *_: Any) -> int:
    loads = nodes(pointer, tvm.ir.TensorLoad)
    offsets = getattr(loads[-1].source.layout, "offset", {}) if loads else {}
    return sum(getattr(each, "value", 0) for each in offsets.values())


@around("tvm.backend.cuda.tile_primitive.copy.vec_auto_reg:_ptr_off", when=offset_at)
def once_only(usual: Any, pointer: Any, place: Any) -> Any:
    return usual(pointer, place - offset_at(pointer))
