"""`tma_auto` asks only that its boxes start at multiples of 16 bytes, though TMA needs 128.

A tile of over 256 short rows is then copied a row at a time, to misaligned addresses.
"""

from collections.abc import Sequence
from typing import Any

import tvm

from fuzz.fixes.kit import around
from fuzz.fixes.tirx._layouts import copied_extents

ENTRY = "2c603b"
FAULT = (
    "python/tvm/backend/cuda/tile_primitive/copy_async/tma.py",
    "_validate_auto_shared_mapping",
)

_LONGEST_BOX, _ALIGNMENT_IN_BITS = 256, 1024


def _on_a_part(call: Any, starts: Sequence[int], lengths: Sequence[int]) -> Any:
    """A copy of a part of its regions, along their axes that are not of 1."""

    def part(region: Any) -> Any:
        cuts = zip(starts, lengths, strict=True)
        pairs = ((each.min, next(cuts) if each.extent > 1 else (0, 1)) for each in region.region)
        ranges = [tvm.ir.Range.from_min_extent(first + start, n) for first, (start, n) in pairs]
        return tvm.tirx.BufferRegion(region.source, ranges)

    return call.replace(args=[*map(part, call.args[:2]), *call.args[2:]])


def has_a_misaligned_box(call: Any, context: Any) -> bool:
    from tvm.backend.cuda.tile_primitive.copy_async.tma import _build_auto_plan
    from tvm.tirx.operator.tile_primitive.dispatcher import DispatchFail

    bits = tvm.DataType(call.args[0].source.dtype).bits
    try:
        axes = _build_auto_plan(call, context).issue_axes
    except DispatchFail:
        return False
    return any(int(each.smem_stride) * bits % _ALIGNMENT_IN_BITS for each in axes)


@around(
    "tvm.backend.cuda.tile_primitive.copy_async.tma:copy_tma_auto_impl", when=has_a_misaligned_box
)
def in_whole_boxes(usual: Any, call: Any, context: Any) -> Any:
    from tvm.tirx.operator.tile_primitive import fail

    if not has_a_misaligned_box(call, context):
        return usual(call, context)
    first, *rest = extents = copied_extents(call)
    if max(extents) <= _LONGEST_BOX:
        fail("no box of it starts at a multiple of 128 bytes")
    step = _LONGEST_BOX if first > _LONGEST_BOX else 1
    cuts = (([n, *[0] * len(rest)], [min(step, first - n), *rest]) for n in range(0, first, step))
    parts = [in_whole_boxes(usual, _on_a_part(call, *each), context) for each in cuts]
    return parts[0].with_body(tvm.tirx.SeqStmt([each.body for each in parts]))
