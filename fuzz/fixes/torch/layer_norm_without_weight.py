"""The PyTorch importer's layer_norm fails where the weight or the bias is given as None.

See apache/tvm#15758.
"""

from typing import Any

from fuzz.fixes.torch._helpers import AtenCall, around_aten, with_weight_and_bias

ENTRY = "da50c2"
FAULT = (
    "python/tvm/relax/frontend/torch/base_fx_graph_translator.py",
    "BaseFXGraphImporter._layer_norm",
)


@around_aten("layer_norm", when=lambda call: None in call.node.args[2:4])
def with_neutral_ones(convert: Any, call: AtenCall) -> Any:
    return convert(with_weight_and_bias(call, call["normalized_shape"]))
