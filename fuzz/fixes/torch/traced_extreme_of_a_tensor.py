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
    when=lambda _, node: len(node.all_input_nodes) == 1 and node.args[1:] != node.args[:1],
)
def as_a_reduction(convert: Any, importer: Any, node: Any) -> Any:
    name, emit = getattr(node.target, "__name__", node.target), importer.block_builder.emit
    given = dict(zip(("input", "dim", "keepdim"), node.args, strict=False)) | dict(node.kwargs)
    x, keeps = importer.env[given["input"]], given.get("keepdim", False)
    if "dim" not in given:
        return emit(getattr(relax.op, name)(x))
    axis = given["dim"] if x.ty.ndim else None
    both = (getattr(relax.op, each)(x, axis, keeps) for each in (name, f"arg{name}"))
    return emit(relax.Tuple([*map(emit, both)]))
