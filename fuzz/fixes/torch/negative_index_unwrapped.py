"""The PyTorch importer does not wrap a negative index, so the kernel reads before its source.

That is so for indexing by tensors, for take, and for select, which `x[-1]` becomes.
"""

import math
from typing import Any

from tvm import relax

from fuzz.fixes.torch._helpers import (
    AtenCall,
    are_constant,
    around_aten,
    convert_and_edit,
    indexed_axes,
    setting_attrs,
)

ENTRY = "8b9027"
FAULT = (
    "python/tvm/relax/frontend/torch/base_fx_graph_translator.py",
    "BaseFXGraphImporter._index_tensor",
)


def _wrapped(call: AtenCall, index: Any, extent: Any) -> Any:
    index = call.cast(index, "int64")
    if not are_constant(extent):  # Relax cannot add a size to a tensor.
        return relax.op.take(relax.op.arange(0, extent, 1, "int64"), index, 0, mode="wrap")
    is_negative = relax.op.less(index, relax.const(0, "int64"))
    return relax.op.where(is_negative, relax.op.add(index, relax.const(extent, "int64")), index)


@around_aten("index.Tensor", when=indexed_axes)
def in_indexing(convert: Any, call: AtenCall) -> Any:
    pairs = zip(call["indices"], call.shape("self"), strict=False)
    return convert(
        call.but(
            indices=[None if index is None else _wrapped(call, index, n) for index, n in pairs]
        )
    )


@around_aten("take", when=lambda call: call.traced_dtype("index") == "int64")
def in_take(convert: Any, call: AtenCall) -> Any:
    return convert(call.but(index=_wrapped(call, call["index"], math.prod(call.shape("self")))))


@around_aten("select", when=lambda call: are_constant(call["index"]) and call["index"] < 0)
def in_select(convert: Any, call: AtenCall) -> Any:
    if are_constant(extent := call.shape("self")[call["dim"]]):
        return convert(call.but(index=call["index"] + extent))
    return convert_and_edit(convert, call, "take", setting_attrs(mode="wrap"))
