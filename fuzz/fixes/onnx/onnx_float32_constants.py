"""ONNX Selu makes its constants float32 whatever the input's dtype.

So do Elu, ThresholdedRelu, LRN and MeanVarianceNormalization.
"""

from typing import Any

import tvm
from tvm import relax

from fuzz.fixes.kit import after
from fuzz.fixes.onnx._helpers import ONNX_FRONTEND, OnnxNode, around_onnx

ENTRY = "3a3395"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "Selu._impl_v1"


@around_onnx(
    "Selu Elu ThresholdedRelu LRN MeanVarianceNormalization",
    when=lambda node: node.dtype() in ("float16", "bfloat16"),
)
def in_float32(node: OnnxNode) -> Any:
    return node.convert_in("float32")


@after(f"{ONNX_FRONTEND}:Selu._impl_v1")
@after(f"{ONNX_FRONTEND}:Elu._impl_v1")
@after(f"{ONNX_FRONTEND}:ThresholdedRelu._impl_v1")
@after(f"{ONNX_FRONTEND}:LocalResponseNormalization._impl_v13")
@after(f"{ONNX_FRONTEND}:MeanVarianceNormalization._impl_v9")
def with_float64_constants(result: Any, cls: Any, builder: Any, inputs: Any, *_: Any) -> Any:
    def widened(value: Any) -> Any:
        if isinstance(value, tvm.ir.GenericConst):
            return relax.const(value.value.numpy().astype("float64"), "float64")
        if value.same_as(inputs[0]) or not isinstance(value, relax.Call):
            return value
        operands = [widened(each) for each in value.args]
        if value.op.name == "relax.astype":
            return relax.op.astype(operands[0], "float64")
        return relax.Call(value.op, operands, value.attrs)

    return widened(result) if str(inputs[0].ty.dtype) == "float64" else result
