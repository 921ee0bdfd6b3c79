"""The PyTorch importer reads the shape of `empty` as numbers, so a symbolic extent fails.

A circular pad is decomposed into one.
"""

from typing import Any

from fuzz.fixes.kit import around
from fuzz.fixes.torch._helpers import traced_with

ENTRY = "f1fc5c"
FAULT = (
    "python/tvm/relax/frontend/torch/base_fx_graph_translator.py",
    "BaseFXGraphImporter._empty",
)


@around(
    "tvm.relax.frontend.torch.base_fx_graph_translator:BaseFXGraphImporter._empty",
    when=lambda _, node: not all(isinstance(each, int) for each in node.args[0]),
)
def with_its_extents(convert: Any, importer: Any, node: Any) -> Any:
    return convert(importer, traced_with(node, importer.retrieve_args(node), node.kwargs))
