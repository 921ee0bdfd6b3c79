"""The PyTorch importer's slice_scatter fails where the start or the end is given as None.

Nor does it raise to 0 a negative bound that lies before the first element.
"""

import sys
from typing import Any

from fuzz.fixes.torch._helpers import AtenCall, are_constant, around_aten

ENTRY = "9a8bd7"
FAULT = (
    "python/tvm/relax/frontend/torch/base_fx_graph_translator.py",
    "BaseFXGraphImporter._slice_scatter",
)


def _normal_bounds(call: AtenCall) -> dict[str, int]:
    """For those that the importer gets wrong."""
    extent, normal = call.shape("self")[call["dim"]], {}
    for name, default in (("start", 0), ("end", sys.maxsize)):
        if call[name] is None and call.names.index(name) < len(call.node.args):
            normal[name] = default
        elif are_constant(call[name], extent) and call[name] < -extent:
            normal[name] = 0
    return normal


@around_aten("slice_scatter", when=_normal_bounds)
def normalised(convert: Any, call: AtenCall) -> Any:
    return convert(call.but(**_normal_bounds(call)))
