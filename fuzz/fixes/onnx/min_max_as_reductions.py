"""ONNX Min and Max give the largest finite value where every operand is infinite.

They stack their operands and reduce them, and TVM's reductions start from that value and not from
infinity.
"""

from typing import Any

import tvm

from fuzz.fixes.kit import around
from fuzz.fixes.onnx._helpers import ONNX_FRONTEND, onnx_is_empty, onnx_shape

ENTRY = "11039e"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "MultiInputBase._impl_v1"


def _may_be_infinite(cls: Any, builder: Any, inputs: Any, *_: Any) -> bool:
    is_folded = all(isinstance(each, tvm.ir.GenericConst) for each in inputs)
    is_empty = any(onnx_is_empty(onnx_shape(each)) for each in inputs)
    is_float = "float" in str(getattr(inputs[0].ty, "dtype", ""))
    return cls.__name__ in ("Min", "Max") and is_float and not is_folded and not is_empty


@around(f"{ONNX_FRONTEND}:MultiInputBase._impl_v1", when=_may_be_infinite)
def pair_by_pair(_: Any, cls: Any, builder: Any, inputs: Any, *rest: Any) -> Any:
    return cls._impl_dynamic(builder, inputs)
