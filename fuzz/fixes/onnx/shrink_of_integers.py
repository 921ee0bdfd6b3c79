"""ONNX Shrink makes its threshold and bias in the input's dtype.

For integers both are truncated, and the negated threshold of an unsigned type cannot be built.
"""

from typing import Any

from tvm import relax

from fuzz.fixes.kit import around

ENTRY = "62371d"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "Shrink._impl_v9"


@around(
    "tvm.relax.frontend.onnx.onnx_frontend:Shrink._impl_v9",
    when=lambda cls, builder, inputs, *_: "int" in str(inputs[0].ty.dtype),
)
def in_float(convert: Any, cls: Any, builder: Any, inputs: Any, *rest: Any) -> Any:
    wide = builder.normalize(relax.op.astype(inputs[0], "float64"))
    return relax.op.astype(convert(cls, builder, [wide], *rest), inputs[0].ty.dtype)
