"""With bounds that are computed at run time, ONNX Slice gives a tensor with no inferred shape.

An operator that reads it, such as Add, then has no shape either, and is never legalised.
"""

from typing import Any

from tvm import relax, tirx

from fuzz.fixes.onnx._helpers import OnnxNode, around_onnx

ENTRY = "f43817"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "Slice._impl_v13"


@around_onnx("Slice", when=lambda node: any(map(node.is_computed, range(1, 5))))
def with_new_symbols(node: OnnxNode) -> Any:
    result = node.builder.normalize(node.convert())
    if not isinstance(result.ty, relax.TensorType) or result.ty.shape or result.ty.ndim < 0:
        return result
    shape = [tirx.Var("sliced", "int64") for _ in range(result.ty.ndim)]
    return node.builder.match_cast(result, relax.TensorType(shape, result.ty.dtype))
