"""`from_fx` takes what scatter stores for a tensor, though it may be a number."""

from typing import Any

from fuzz.fixes.torch._helpers import as_aten_call

ENTRY = "6fb5d9"
FAULT = (
    "python/tvm/relax/frontend/torch/base_fx_graph_translator.py",
    "BaseFXGraphImporter._scatter",
)


@as_aten_call("scatter")
def stores_a_number(node: Any) -> bool:
    return "value" in node.kwargs or any(isinstance(each, int | float) for each in node.args[3:])
