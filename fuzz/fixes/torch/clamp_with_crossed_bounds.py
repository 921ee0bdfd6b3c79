"""Where the lower bound is above the upper, the imported clamp gives the lower.

PyTorch gives the upper. The importer hands both to Relax's clip, which applies the lower one last.
"""

from typing import Any

from fuzz.fixes.torch._helpers import AtenCall, around_aten

ENTRY = "83b474"
FAULT = "python/tvm/relax/frontend/torch/base_fx_graph_translator.py", "BaseFXGraphImporter._clamp"


def _are_crossed(call: AtenCall) -> bool:
    low, high = call["min"], call["max"]
    return isinstance(low, int | float) and isinstance(high, int | float) and low > high


@around_aten("clamp.default", when=_are_crossed)
def to_the_upper(convert: Any, call: AtenCall) -> Any:
    return convert(call.but(min=call["max"]))
