"""The PyTorch importer's max pools return zeros of the input's dtype for their indices."""

import math
from typing import Any

from tvm import relax, te, tirx

from fuzz.fixes.torch._helpers import AtenCall, around_aten

ENTRY = "a7d8cf"
FAULT = (
    "python/tvm/relax/frontend/torch/base_fx_graph_translator.py",
    "BaseFXGraphImporter._max_pool2d_with_indices",
)


def _reads_indices(call: AtenCall) -> bool:
    return any(user.args[1:] == (1,) and user.users for user in call.node.users)


@around_aten("max_pool2d_with_indices max_pool3d_with_indices", when=_reads_indices)
def with_indices(convert: Any, call: AtenCall) -> Any:
    rank = 2 if "2d" in call.operator else 3

    def each_axis(value: Any) -> list[int]:
        values = [value] if isinstance(value, int) else list(value)
        return values * (rank // len(values))

    window, padding, dilation = (
        each_axis(call[name]) for name in ("kernel_size", "padding", "dilation")
    )
    strides = each_axis(call["stride"] or window)

    def first_maximum(x: Any, maxima: Any) -> Any:
        offsets = [
            te.reduce_axis((0, tirx.const(n, "int64")), f"k{i}") for i, n in enumerate(window)
        ]
        extents = x.shape[-rank:]

        def index(*at: Any) -> Any:
            flat, inside, place = tirx.const(0, "int64"), [], []
            for axis, (start, extent) in enumerate(zip(at[-rank:], extents, strict=True)):
                i = start * strides[axis] + offsets[axis] * dilation[axis] - padding[axis]
                flat = flat * extent + i
                inside += [i >= 0, i < extent]
                place.append(i)
            is_maximum = tirx.if_then_else(
                tirx.all(*inside), x(*at[:-rank], *place) >= maxima(*at), False
            )
            return te.min(tirx.Select(is_maximum, flat, math.prod(extents)), axis=offsets)

        return te.compute(maxima.shape, index, name="max_pool_indices")

    maxima = call.emit(relax.TupleGetItem(convert(call), 0))
    indices = call.importer.block_builder.emit_te(first_maximum, call["self"], maxima)
    return call.emit(relax.Tuple([maxima, indices]))
