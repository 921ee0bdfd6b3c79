"""`from_fx` converts some layers as if they were functions, and so ignores their own options.

They are the limits of Hardtanh, the alpha of ELU and CELU, and GELU's approximation.
"""

from typing import Any

from fuzz.fixes.kit import around_in_table
from fuzz.fixes.torch._helpers import FX_CONVERTERS, traced_with

ENTRY = "ddc629"
FAULT = ("python/tvm/relax/frontend/torch/fx_translator.py", "TorchFXImporter.create_convert_map")


_DEFAULTS = {"alpha": 1.0, "min_val": -1.0, "max_val": 1.0, "approximate": "none"}


def _options(importer: Any, node: Any) -> dict[str, Any]:
    layer = vars(importer.named_modules[node.target])
    return {
        name: layer[name]
        for name in _DEFAULTS
        if layer.get(name, _DEFAULTS[name]) != _DEFAULTS[name]
    }


@around_in_table(
    FX_CONVERTERS,
    lambda key: getattr(key, "__name__", "") in ("CELU", "ELU", "GELU", "Hardtanh"),
    when=_options,
)
def as_keywords(convert: Any, importer: Any, node: Any) -> Any:
    return convert(importer, traced_with(node, node.args, _options(importer, node)))
