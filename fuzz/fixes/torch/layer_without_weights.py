"""`from_fx` cannot make the weights of a normalising layer that has none.

It gives a shape to `torch.ones_like`, or looks up a parameter that is None.
"""

import copy
from typing import Any

from fuzz.fixes.kit import around_in_table
from fuzz.fixes.torch._helpers import FX_CONVERTERS, loaded_torch

ENTRY = "f0a58c"
FAULT = (
    "python/tvm/relax/frontend/torch/base_fx_graph_translator.py",
    "BaseFXGraphImporter._layer_norm_module",
)


_SIZES = {
    "LayerNorm": "normalized_shape",
    "GroupNorm": "num_channels",
    "BatchNorm2d": "num_features",
}


@around_in_table(
    FX_CONVERTERS,
    lambda key: getattr(key, "__name__", "") in _SIZES,
    when=lambda importer, node: importer.named_modules[node.target].weight is None,
)
def with_neutral_ones(convert: Any, importer: Any, node: Any) -> Any:
    torch, layer = loaded_torch(), copy.deepcopy(importer.named_modules[node.target])
    dtype = getattr(torch, str(importer.env[node.args[0]].ty.dtype))
    for name, make in (("weight", torch.ones), ("bias", torch.zeros)):
        values = make(getattr(layer, _SIZES[type(layer).__name__]), dtype=dtype)
        setattr(layer, name, weight := torch.nn.Parameter(values, requires_grad=False))
        importer.params[weight] = importer._convert_torch_tensor_to_relax(weight)
    layer.affine = layer.elementwise_affine = True
    importer.named_modules[node.target] = layer
    return convert(importer, node)
