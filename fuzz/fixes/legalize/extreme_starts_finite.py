"""max, min and the max pools start from an extreme finite value, and not from an infinity.

So the maximum of values that are all -inf is finite. ONNX Min and Max meet it too, as the importer
stacks their operands and reduces them.
"""

import functools
from typing import Any

from tvm import tirx

from fuzz.fixes.kit import around_rule
from fuzz.fixes.legalize._helpers import from_infinity, is_ieee_float, register_from_infinity

ENTRY = "11039e"
FAULT = "src/tirx/op/op.cc", "max"


def is_of_floats(builder: Any, call: Any) -> bool:
    return is_ieee_float(call.args[0].ty.dtype)


@around_rule("relax.max", "FLegalize", when=is_of_floats)
@around_rule("relax.min", "FLegalize", when=is_of_floats)
@around_rule("relax.nn.max_pool1d", "FLegalize", when=is_of_floats)
@around_rule("relax.nn.max_pool2d", "FLegalize", when=is_of_floats)
@around_rule("relax.nn.max_pool3d", "FLegalize", when=is_of_floats)
def start_from_infinity(legalize: Any, builder: Any, call: Any) -> Any:
    register_extremes()
    return from_infinity(builder, legalize(builder, call))


@functools.cache
def register_extremes() -> None:
    register_from_infinity(-1, lambda x, y: [tirx.Max(x[0], y[0])])
    register_from_infinity(1, lambda x, y: [tirx.Min(x[0], y[0])])
