"""The PyTorch importer's reshape compares two shapes with Python's ==.

That asks for the truth value of a symbolic comparison, which raises.
"""

from typing import Any

from fuzz.fixes.torch._helpers import AtenCall, around_aten

ENTRY = "7ba68e"
FAULT = (
    "python/tvm/relax/frontend/torch/base_fx_graph_translator.py",
    "BaseFXGraphImporter._reshape",
)


def _cannot_compare(call: AtenCall) -> bool:
    try:
        bool(list(call["self"].ty.shape or ()) == call[call.names[1]])
    except ValueError:
        return True
    return False


@around_aten("reshape view", when=_cannot_compare)
def without_comparing(convert: Any, call: AtenCall) -> Any:
    return call.importer._emit_torch_reshape(call["self"], call[call.names[1]])
