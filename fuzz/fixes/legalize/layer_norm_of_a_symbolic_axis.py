"""layer_norm has no inferred shape where a normalised extent is symbolic and its weight's is not.

So it is never legalised.
"""

from typing import Any

from fuzz.fixes.kit import around_rule
from fuzz.fixes.relax._bindings import known_extents

ENTRY = "8abe21"
FAULT = "src/relax/op/nn/nn.cc", "InferTypeLayerNorm"


def _loses_its_shape(call: Any, _: Any) -> bool:
    data, *weights = (known_extents(each.ty) for each in call.args)
    if (
        data is None
        or None in weights
        or not all(-len(data) <= n < len(data) for n in call.attrs.axes)
    ):
        return False
    normalised = [str(data[int(n)]) for n in call.attrs.axes]
    return any([*map(str, each or ())] != normalised for each in weights)


@around_rule("relax.nn.layer_norm", "FInferType", when=_loses_its_shape)
def as_its_data(infer: Any, call: Any, builder: Any) -> Any:
    infer(call, builder)  # It still refuses extents that are sure to differ.
    return call.args[0].ty
