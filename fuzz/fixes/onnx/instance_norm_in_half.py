"""ONNX InstanceNormalization keeps its mean and variance in the input's dtype.

In float16 they are imprecise, and the sums overflow for large values.
"""

from typing import Any

from tvm import relax

from fuzz.fixes.kit import around

ENTRY = "bf29d7"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "InstanceNormalization._impl_v6"


@around(
    "tvm.relax.frontend.onnx.onnx_frontend:InstanceNormalization._impl_v6",
    when=lambda cls, builder, inputs, *_: str(inputs[0].ty.dtype) in ("float16", "bfloat16"),
)
def in_float32(convert: Any, cls: Any, builder: Any, inputs: Any, *rest: Any) -> Any:
    wide = [builder.normalize(relax.op.astype(each, "float32")) for each in inputs]
    return relax.op.astype(convert(cls, builder, wide, *rest), inputs[0].ty.dtype)
