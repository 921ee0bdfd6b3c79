"""The ONNX importer's arithmetic takes all that is neither a variable nor a call for a constant.

An element of a sequence is neither.
"""

from typing import Any

from tvm import relax

from fuzz.fixes.onnx._helpers import OnnxNode, around_onnx

ENTRY = "cf0732"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "BinaryBase.base_impl"

_ARITHMETIC = """Add And BitShift BitwiseAnd BitwiseOr BitwiseXor Div Greater GreaterOrEqual Less
    LessOrEqual Mod Mul Or Pow Sub Xor"""


def _is_an_element(value: Any) -> bool:
    return isinstance(value, relax.TupleGetItem)


@around_onnx(_ARITHMETIC, when=lambda node: any(map(_is_an_element, node.inputs)))
def on_variables(node: OnnxNode) -> Any:
    bound = (node.builder.emit(each) if _is_an_element(each) else each for each in node.inputs)
    return node.with_inputs(*bound).convert()
