"""ONNX ReduceLogSumExp, ReduceLogSum and ReduceL2 fail on integers, which ONNX allows.

They pass them to exp, log and sqrt, which take only floats.
"""

from typing import Any

from fuzz.fixes.onnx._helpers import OnnxNode, around_onnx

ENTRY = "b74e8b"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "ReduceLogSumExp._impl_v13"


@around_onnx("ReduceLogSumExp ReduceLogSum ReduceL2", when=lambda node: "int" in node.dtype())
def in_float(node: OnnxNode) -> Any:
    return node.convert_in("float64")
