"""The PyTorch importer's scaled_dot_product_attention ignores `scale`."""

from typing import Any

from tvm import tirx

from fuzz.fixes.torch._helpers import AtenCall, around_aten, convert_and_edit, setting_attrs

ENTRY = "7466cb"
FAULT = (
    "python/tvm/relax/frontend/torch/base_fx_graph_translator.py",
    "BaseFXGraphImporter._scaled_dot_product_attention",
)


@around_aten("scaled_dot_product_attention", when=lambda call: call["scale"] is not None)
def with_that_scale(convert: Any, call: AtenCall) -> Any:
    scaled = setting_attrs(scale=tirx.FloatImm("float32", call["scale"]))
    return convert_and_edit(convert, call, "nn.attention nn.attention_bias", scaled)
