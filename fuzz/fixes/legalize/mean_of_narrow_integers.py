"""The mean of an int32 tensor comes out as int64, since the sum is divided by an int64 count."""

from typing import Any

from tvm import relax

from fuzz.fixes.kit import around_rule

ENTRY = "8726e8"
FAULT = "python/tvm/relax/transform/legalize_ops/statistical.py", "_te_mean"


def _is_narrow(builder: Any, call: Any) -> bool:
    dtype = str(call.args[0].ty.dtype)
    return "int" in dtype and "64" not in dtype


@around_rule("relax.mean", "FLegalize", when=_is_narrow)
def cast_back(_: Any, builder: Any, call: Any) -> Any:
    wide = relax.op.mean(
        relax.op.astype(call.args[0], "int64"), call.attrs.axis, call.attrs.keepdims
    )
    return relax.op.astype(wide, call.ty.dtype)
