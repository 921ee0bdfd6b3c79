"""`from_fx` takes every `torch.max` and `torch.min` for the one that compares two tensors."""

from typing import Any

from tvm import relax

from fuzz.fixes.kit import around_in_table
from fuzz.fixes.torch._helpers import FX_CONVERTERS

ENTRY = "0a45d1"
FAULT = ("python/tvm/relax/frontend/torch/fx_translator.py", "TorchFXImporter.create_convert_map")


@around_in_table(
    FX_CONVERTERS,
    lambda key: key in ("max", "min"),
    when=lambda _, node: len(node.args) == 1 and not node.kwargs,
)
def over_all_its_elements(convert: Any, importer: Any, node: Any) -> Any:
    reduce = getattr(relax.op, getattr(node.target, "__name__", node.target))
    return importer.block_builder.emit(reduce(importer.env[node.args[0]]))
