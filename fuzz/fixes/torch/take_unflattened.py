"""The PyTorch importer's take does not flatten its input, as PyTorch does."""

from typing import Any

from tvm import relax

from fuzz.fixes.torch._helpers import AtenCall, around_aten

ENTRY = "b383fb"
FAULT = "python/tvm/relax/frontend/torch/base_fx_graph_translator.py", "BaseFXGraphImporter._take"


@around_aten("take", when=lambda call: call.traced("self").dim() != 1)
def flattened(convert: Any, call: AtenCall) -> Any:
    return convert(call.but(self=relax.op.flatten(call["self"])))
