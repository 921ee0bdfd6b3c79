"""TIRx's copy to another block's shared memory plans its runs as if neither tile were swizzled."""

import itertools
from typing import Any

import tvm
import tvm_ffi
from tvm import tirx

from fuzz.fixes.kit import around
from fuzz.fixes.tirx._layouts import copied_extents
from fuzz.fixes.tirx._registers import Registers, placed_in

ENTRY = "9739e6"
FAULT = ("python/tvm/backend/cuda/tile_primitive/copy_async/dsmem.py", "copy_dsmem_impl")


def is_reordered(call: Any, context: Any) -> bool:
    """Between two whole tiles of one layout, the swizzle does not matter."""
    sides = call.args[:2]
    layouts = [each.source.layout for each in sides]
    axes = (pair for each in sides for pair in zip(each.region, each.source.shape, strict=True))
    is_same = tvm_ffi.structural_equal(*layouts) and all(axis.extent == n for axis, n in axes)
    return any(getattr(each, "swizzle_len", 0) for each in layouts) and not is_same


@around("tvm.backend.cuda.tile_primitive.copy_async.dsmem:copy_dsmem_impl", when=is_reordered)
def sixteen_bytes_at_a_time(usual: Any, call: Any, context: Any) -> Any:
    whole, extents, sides = usual(call, context), copied_extents(call), call.args[:2]
    unit = 16 // tvm.DataType(sides[0].source.dtype).itemsize
    flats = [Registers(each) for each in sides]
    steps = [each.declaration for each in flats]
    for offsets in itertools.product(*map(range, extents[:-1]), range(0, extents[-1], unit)):
        starts = (each.address(placed_in(each.region, offsets))[0] for each in flats)
        runs = [
            tirx.BufferRegion(each.flat, [tvm.ir.Range.from_min_extent(start, unit)])
            for each, start in zip(flats, starts, strict=True)
        ]
        steps.append(usual(call.replace(args=runs), context).body)
    return whole.with_body(tirx.SeqStmt(steps))
