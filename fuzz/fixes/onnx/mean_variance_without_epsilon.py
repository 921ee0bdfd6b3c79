"""ONNX MeanVarianceNormalization gives NaN where the variance is zero.

ONNX's formula adds an epsilon to the standard deviation.
"""

from typing import Any

from tvm import relax

from fuzz.fixes.kit import after
from fuzz.fixes.onnx._helpers import ONNX_FRONTEND

ENTRY = "7b806e"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "MeanVarianceNormalization._impl_v9"


@after(f"{ONNX_FRONTEND}:MeanVarianceNormalization._impl_v9")
def with_epsilon(result: Any, cls: Any, builder: Any, inputs: Any, attrs: Any, _: Any) -> Any:
    centred, deviation = result.args
    epsilon = relax.const(attrs.get("epsilon", 1e-9), inputs[0].ty.dtype)
    return relax.op.divide(centred, relax.op.add(deviation, epsilon))
