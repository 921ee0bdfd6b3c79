"""ONNX Hardmax needs a constant extent on its axis, since one_hot does.

Upstream: apache/tvm#20416.
"""

from typing import Any

from tvm import relax

from fuzz.fixes.kit import around
from fuzz.fixes.onnx._helpers import ONNX_FRONTEND, onnx_shape

ENTRY = "ceee7a"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "Hardmax._hardmax_impl"


def _is_symbolic(cls: Any, builder: Any, data: Any, axis: int) -> bool:
    shape = onnx_shape(builder.normalize(data))
    return -len(shape) <= axis < len(shape) and not isinstance(shape[axis], int)


@around(f"{ONNX_FRONTEND}:Hardmax._hardmax_impl", when=_is_symbolic)
def by_comparison(_: Any, cls: Any, builder: Any, data: Any, axis: int) -> Any:
    data = builder.normalize(data)
    shape = onnx_shape(data)
    along = [shape[axis], *[1] * (len(shape[axis:]) - 1)]
    positions = relax.op.reshape(relax.op.arange(0, shape[axis], dtype="int64"), along)
    is_first = relax.op.equal(positions, relax.op.argmax(data, axis, keepdims=True))
    return relax.op.astype(is_first, data.ty.dtype)
