"""topi.nn.prelu needs the extent of the channel axis as a constant, and refuses a symbolic one."""

from typing import Any

from tvm import te, tirx

from fuzz.fixes.kit import around
from fuzz.fixes.legalize._helpers import constant_of

ENTRY = "6050fb"
FAULT = "python/tvm/topi/nn/elemwise.py", "prelu"


@around(
    "tvm.topi.nn.elemwise:prelu",
    when=lambda x, slope, axis=1: None in map(constant_of, (x.shape[axis], *slope.shape)),
)
def for_any_channels(prelu: Any, x: Any, slope: Any, axis: int = 1) -> Any:
    is_shared = constant_of(slope.shape[0]) == 1

    def element(*i: Any) -> Any:
        return tirx.Select(x(*i) > 0, x(*i), x(*i) * slope(0 if is_shared else i[axis]))

    return te.compute(x.shape, element)
