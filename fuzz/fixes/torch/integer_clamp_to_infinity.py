"""The PyTorch importer's clamp gives an integer tensor an infinite bound, which cannot be built.

It does so for a bound that is left out, and for one that is a tensor.
"""

import math
from typing import Any

from tvm import relax

from fuzz.fixes.torch._helpers import AtenCall, around_aten, convert_and_edit

ENTRY = "e08322"
FAULT = "python/tvm/relax/frontend/torch/base_fx_graph_translator.py", "BaseFXGraphImporter._clamp"


def _gets_infinity(call: AtenCall) -> bool:
    return "int" in call.dtype and not all(isinstance(call[name], int) for name in ("min", "max"))


@around_aten("clamp clamp_min clamp_max", when=_gets_infinity)
def without_it(convert: Any, call: AtenCall) -> Any:
    def finite(clip: Any) -> Any:
        x, *bounds = clip.args
        for limit, bound in zip((relax.op.maximum, relax.op.minimum), bounds, strict=True):
            if not math.isinf(bound.value):
                x = limit(x, relax.const(int(bound.value), call.dtype))
        return x

    return convert_and_edit(convert, call, "clip", finite)
