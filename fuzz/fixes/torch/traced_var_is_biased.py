"""`from_fx` ignores the correction of var, which is 1 by default. It looks for an ATen overload."""

from typing import Any

from fuzz.fixes.kit import around_in_table
from fuzz.fixes.torch._helpers import FX_CONVERTERS
from fuzz.fixes.torch._traced import as_exported

ENTRY = "c63484"
FAULT = "python/tvm/relax/frontend/torch/base_fx_graph_translator.py", "BaseFXGraphImporter._var"


@around_in_table(FX_CONVERTERS, lambda key: key == "var", when=as_exported)
def as_its_aten_call(convert: Any, importer: Any, node: Any) -> Any:
    exported: Any = as_exported(importer, node)
    twin, call = exported
    return twin.convert_map[call.target.__name__](call)
