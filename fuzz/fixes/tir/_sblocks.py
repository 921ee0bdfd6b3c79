"""Blocks and buffer accesses, under the names that each release has for them."""

from typing import Any

import tvm
from tvm import s_tir, tirx

# Both moved in 0.27.
sblocks: Any = s_tir if hasattr(s_tir, "SBlock") else tirx
BufferRead: Any = getattr(tvm.ir, "TensorLoad", None) or tirx.BufferLoad


def accessed_buffer(access: Any) -> Any:
    return access.source if hasattr(access, "source") else access.buffer


def sblock_with(block: Any, **changes: Any) -> Any:
    fields = "iter_vars reads writes name_hint body init alloc_buffers match_buffers annotations"
    return sblocks.SBlock(**{name: getattr(block, name) for name in fields.split()} | changes)


def is_literally(expression: Any, value: int) -> bool:
    return isinstance(expression, tirx.IntImm) and expression.value == value


def has_zero_extent(extents: Any) -> bool:
    return any(is_literally(extent, 0) for extent in extents)
