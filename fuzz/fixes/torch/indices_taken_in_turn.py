"""Where an axis is skipped, the PyTorch importer applies several index tensors one after another.

PyTorch broadcasts them together, which is the same only for a column and a row. The importer
squeezes the column, and so drops an axis even then, where the column has one element.
"""

from typing import Any

from tvm import relax

from fuzz.fixes.torch._helpers import (
    AtenCall,
    are_constant,
    around_aten,
    extents_of,
    indexed_axes,
    place_of_indices,
)

ENTRY = "c8ca2c"
FAULT = (
    "python/tvm/relax/frontend/torch/base_fx_graph_translator.py",
    "BaseFXGraphImporter._index_tensor",
)


def _is_misread(call: AtenCall) -> bool:
    axes = indexed_axes(call)
    if len(axes) < 2 or len(axes) == len(call["indices"]):
        return False
    match [extents_of(call["indices"][axis]) for axis in axes]:
        case [[height, int(1)], [_]] if axes[1] == axes[0] + 1:
            return are_constant(height) and height == 1
    return True


@around_aten("index.Tensor", when=_is_misread)
def together(convert: Any, call: AtenCall) -> Any:
    axes = indexed_axes(call)
    others = [axis for axis in range(call.traced("self").dim()) if axis not in axes]
    in_front = relax.op.permute_dims(call["self"], axes + others)
    picked = convert(call.but(self=in_front, indices=[call["indices"][axis] for axis in axes]))
    rank = picked.ty.ndim - len(others)
    order = list(range(rank, picked.ty.ndim))
    place = place_of_indices(axes)
    order[place:place] = range(rank)
    return call.emit(relax.op.permute_dims(picked, order))
