"""The PyTorch importer's clamp_max reads its bound from the wrong argument, and so ignores it."""

from typing import Any

from fuzz.fixes.torch._helpers import AtenCall, around_aten

ENTRY = "1fe033"
FAULT = (
    "python/tvm/relax/frontend/torch/base_fx_graph_translator.py",
    "BaseFXGraphImporter._clamp_max",
)


@around_aten("clamp_max", when=lambda call: len(call.node.args) == 2)
def as_clamp(convert: Any, call: AtenCall) -> Any:
    return call.convert_as("clamp.default", call["self"], None, call["max"])
