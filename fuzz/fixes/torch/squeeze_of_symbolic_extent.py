"""The imported squeeze drops an axis of symbolic extent, as if that were 1.

PyTorch's export takes it not to be 1. The importer means to leave out such axes, but tests only
that they exist. With no axis named, the result has no known rank.
"""

from typing import Any

from tvm import relax

from fuzz.fixes.torch._helpers import AtenCall, are_constant, around_aten, loaded_torch

ENTRY = "41fa3d"
FAULT = (
    "python/tvm/relax/frontend/torch/base_fx_graph_translator.py",
    "BaseFXGraphImporter._squeeze",
)


def _named_extents(call: AtenCall) -> dict[int, Any]:
    shape, dim = call.traced("self").shape, call["dim"]
    axes = range(len(shape)) if dim is None else [dim] if isinstance(dim, int) else dim
    return {axis: shape[axis] for axis in axes if shape}


@around_aten("squeeze", when=lambda call: not are_constant(*_named_extents(call).values()))
def only_ones(convert: Any, call: AtenCall) -> Any:
    is_known = loaded_torch().fx.experimental.symbolic_shapes.statically_known_true
    ones = [axis for axis, n in _named_extents(call).items() if is_known(n == 1)]
    return call.emit(relax.op.squeeze(call["self"], ones)) if ones else call["self"]
