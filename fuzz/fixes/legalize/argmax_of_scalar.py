"""argmin and argmax refuse a scalar."""

from typing import Any

from tvm import topi

from fuzz.fixes.kit import around_rule

ENTRY = "766b87"
FAULT = "include/tvm/topi/reduction.h", "CommReduceIdx"


@around_rule("relax.argmax", "FLegalize", when=lambda _, call: call.args[0].ty.ndim == 0)
@around_rule("relax.argmin", "FLegalize", when=lambda _, call: call.args[0].ty.ndim == 0)
def its_only_index(legalize: Any, builder: Any, call: Any) -> Any:
    return builder.call_te(topi.full, call.ty.shape.values, call.ty.dtype, 0)
