"""`from_fx` takes lerp's weight for a tensor, though it may be a number."""

from typing import Any

from tvm import relax

from fuzz.fixes.kit import around_in_table
from fuzz.fixes.torch._helpers import FX_CONVERTERS

ENTRY = "1a08ef"
FAULT = "python/tvm/relax/frontend/torch/fx_translator.py", "TorchFXImporter._lerp"


@around_in_table(
    FX_CONVERTERS,
    lambda key: key == "lerp",
    when=lambda _, node: len(node.args) == 3 and isinstance(node.args[2], int | float),
)
def with_a_constant_weight(convert: Any, importer: Any, node: Any) -> Any:
    start, end, weight = importer.retrieve_args(node)
    step = relax.op.multiply(relax.op.subtract(end, start), relax.const(weight, start.ty.dtype))
    return importer.block_builder.emit(relax.op.add(start, step))
