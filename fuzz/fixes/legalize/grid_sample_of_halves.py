"""grid_sample returns float32 for float16, since its weights and its padding are float32."""

from typing import Any

from tvm import relax

from fuzz.fixes.kit import around_rule

ENTRY = "c8e1e8"
FAULT = "python/tvm/topi/image/grid_sample.py", "_grid_sample_2d"


@around_rule(
    "relax.image.grid_sample",
    "FLegalize",
    when=lambda builder, call: str(call.args[0].ty.dtype) in ("float16", "bfloat16"),
)
def in_float32(_: Any, builder: Any, call: Any) -> Any:
    operands = [relax.op.astype(each, "float32") for each in call.args]
    return relax.op.astype(relax.Call(call.op, operands, call.attrs), call.ty.dtype)
