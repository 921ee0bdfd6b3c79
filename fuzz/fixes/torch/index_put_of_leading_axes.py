"""The PyTorch importer's index_put needs an index for every axis.

PyTorch takes the axes that have none whole.
"""

import functools
from typing import Any

from tvm import relax

from fuzz.fixes.torch._helpers import (
    AtenCall,
    around_aten,
    extents_of,
    indexed_axes,
    place_of_indices,
)

ENTRY = "d9059a"
FAULT = (
    "python/tvm/relax/frontend/torch/base_fx_graph_translator.py",
    "BaseFXGraphImporter._index_put",
)


@around_aten(
    "index_put index_put_",
    when=lambda call: indexed_axes(call) and len(call["indices"]) < call.traced("self").dim(),
)
def with_every_index(convert: Any, call: AtenCall) -> Any:
    axes, shape = indexed_axes(call), call.shape("self")
    given = {axis: call.cast(call["indices"][axis], "int64") for axis in axes}
    joint = extents_of(
        call.importer.block_builder.normalize(functools.reduce(relax.op.add, given.values()))
    )
    whole = [axis for axis in range(len(shape)) if axis not in axes]
    before, after = whole[: place_of_indices(axes)], whole[place_of_indices(axes) :]
    written = [*(shape[axis] for axis in before), *joint, *(shape[axis] for axis in after)]

    def index(axis: int) -> Any:
        if axis in given:
            values, trailing = given[axis], len(after)
        else:
            values = relax.op.arange(0, shape[axis], 1, "int64")
            trailing = len(whole) - 1 - whole.index(axis) + len(joint) * (axis in before)
        return relax.op.expand_dims(values, list(range(-trailing, 0))) if trailing else values

    values = call["values"]
    if values.ty.ndim > len(written):  # PyTorch drops leading axes of one element.
        values = relax.op.squeeze(values, list(range(values.ty.ndim - len(written))))
    indices = [index(axis) for axis in range(len(shape))]
    return convert(call.but(indices=indices, values=relax.op.broadcast_to(values, written)))
