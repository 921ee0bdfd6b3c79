"""`from_fx` takes meshgrid's first argument for a list of all its tensors."""

from typing import Any

from fuzz.fixes.torch._helpers import as_aten_call

ENTRY = "8dd6ff"
FAULT = (
    "python/tvm/relax/frontend/torch/base_fx_graph_translator.py",
    "BaseFXGraphImporter._meshgrid",
)


@as_aten_call("meshgrid")
def has_them_one_by_one(node: Any) -> bool:
    return not isinstance(node.args[0], list | tuple)
