"""ONNX Pow allows an exponent of another dtype than its base, and the importer casts neither."""

from typing import Any

from tvm import relax

from fuzz.fixes.onnx._helpers import OnnxNode, around_onnx

ENTRY = "ff4ee4"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "Pow._impl_v7"


@around_onnx("Pow", when=lambda node: len({node.dtype(0), node.dtype(1)} - {""}) == 2)
def in_a_common_dtype(node: OnnxNode) -> Any:
    # One that holds both, so that a large exponent stays odd or even.
    wide = "int64" if "int" in node.dtype(0) and "int" in node.dtype(1) else "float64"
    power = node.with_inputs(*(relax.op.astype(each, wide) for each in node.inputs)).convert()
    return relax.op.astype(power, node.dtype())
