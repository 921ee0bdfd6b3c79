"""The PyTorch importer's celu computes `exp(x) / alpha` in place of `exp(x / alpha)`."""

from typing import Any

from fuzz.fixes.torch._helpers import AtenCall, around_aten, exponential_unit

ENTRY = "0c472c"
FAULT = "python/tvm/relax/frontend/torch/base_fx_graph_translator.py", "BaseFXGraphImporter._celu"


@around_aten("celu", when=lambda call: call["alpha"] != 1)
def divided_first(convert: Any, call: AtenCall) -> Any:
    return call.emit(exponential_unit(call["self"], call["alpha"], 1 / call["alpha"]))
