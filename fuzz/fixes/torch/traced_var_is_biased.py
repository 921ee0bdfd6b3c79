"""`from_fx` ignores the correction of var, which is 1 by default. It looks for an ATen overload."""

from typing import Any

from fuzz.fixes.torch._helpers import as_aten_call

ENTRY = "c63484"
FAULT = "python/tvm/relax/frontend/torch/base_fx_graph_translator.py", "BaseFXGraphImporter._var"


@as_aten_call("var")
def has_a_correction(node: Any) -> bool:
    return bool(node.kwargs.get("correction", 1) != 0)
