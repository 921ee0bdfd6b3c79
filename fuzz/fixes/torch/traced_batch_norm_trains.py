"""`from_fx` converts a BatchNorm2d layer as if it were training, so its statistics are ignored."""

from types import SimpleNamespace
from typing import Any

from fuzz.fixes.kit import around
from fuzz.fixes.torch._helpers import convert_and_edit, setting_attrs

ENTRY = "75d6be"
FAULT = (
    "python/tvm/relax/frontend/torch/fx_translator.py",
    "TorchFXImporter._batch_norm_2d_module",
)


@around(
    "tvm.relax.frontend.torch.fx_translator:TorchFXImporter._batch_norm_2d_module",
    when=lambda importer, node: not importer.named_modules[node.target].training,
)
def for_inference(convert: Any, importer: Any, node: Any) -> Any:
    call: Any = SimpleNamespace(importer=importer)
    edit = setting_attrs(training=False)
    return convert_and_edit(lambda _: convert(importer, node), call, "nn.batch_norm", edit)
