"""CompactBufferAllocation clamps a tile of constant size to the symbolic extent of its buffer.

A tile of 8 becomes one of `min(n, 8)`, and CUDA cannot allocate that in shared or local memory.
dlight's Transpose and Matmul make such tiles.
"""

from typing import Any

import tvm_ffi
from tvm import sym, tirx

from fuzz.fixes.kit import after_pass, rewrite
from fuzz.fixes.tir._statements import allocated_buffers, variables_in

ENTRY = "899182"
FAULT = (
    "src/s_tir/transform/compact_buffer_region.cc",
    "SimplifyAndNarrowBufferRegionFromNDIntSet",
)
_LONGEST = 2**48


@after_pass("tvm.s_tir.transform:CompactBufferAllocation")
def with_whole_tiles(function: Any, *_: Any, **__: Any) -> Any:
    whole = {}
    for buffer in allocated_buffers(function):
        if buffer.scope() in ("shared", "local") and variables_in(*buffer.shape):
            shape, strides = _unclamped(buffer.shape), _unclamped(buffer.strides)
            if not variables_in(*shape, *strides):
                whole[buffer] = tirx.decl_buffer(
                    shape,
                    buffer.dtype,
                    buffer.name,
                    strides=strides,
                    elem_offset=buffer.elem_offset,
                    scope=buffer.scope(),
                    data_alignment=buffer.data_alignment,
                    offset_factor=buffer.offset_factor,
                    layout=None,
                )
    if not whole:
        return function
    return tvm_ffi.structural_map(function, (tirx.Var, lambda each: whole.get(each, each)))


def _unclamped(extents: Any) -> list[Any]:
    def constant_side(least: Any) -> Any:
        return next((each for each in (least.a, least.b) if isinstance(each, tirx.IntImm)), least)

    return [_at_most(rewrite(each, tirx.Min, constant_side)) for each in extents]


def _at_most(extent: Any) -> Any:
    """An extent such as `(36 - n) // 32 * 32` is never over its tile's, and is all that is left."""
    analyzer = sym.Analyzer()
    for size in variables_in(extent):
        analyzer.update(size, sym.ConstIntBound(0, _LONGEST))
    most = analyzer.const_int_bound(extent).max_value
    return tirx.const(most, extent.ty.dtype) if 0 < most < 2**16 else analyzer.simplify(extent)
