"""The ONNX importer turns a computed list of integers into a shape, which it then refuses.

Only a few of its converters take a shape, and it does not make a tensor for the others.
"""

from types import SimpleNamespace
from typing import Any

from tvm import relax

from fuzz.fixes.kit import around
from fuzz.fixes.onnx._helpers import ONNX_FRONTEND, OnnxNode

ENTRY = "cfd545"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "ONNXGraphImporter._construct_nodes"

_TAKE_SHAPES = {
    *("Cast", "CastLike", "Concat", "ConstantOfShape", "Equal", "Expand", "Gather"),
    *("Reshape", "Resize", "Shape", "Slice", "Squeeze", "Where", "If"),
}
_GIVE_SHAPES = {"Shape", "Concat", "Reshape", "Slice", "Squeeze", "Unsqueeze", "Where"}


def _may_refuse(importer: Any, graph: Any) -> bool:
    # What does not depend on the values of the inputs, and which of that may become a shape.
    known, shapes = {"", *(each.name for each in graph.initializer)}, set[str]()
    for node in graph.node:
        if node.op_type not in _TAKE_SHAPES and not shapes.isdisjoint(node.input):
            return True
        if node.op_type == "Shape" or known.issuperset(node.input):
            known.update(node.output)
            if node.op_type in _GIVE_SHAPES:
                shapes.update(node.output)
    return False


@around(f"{ONNX_FRONTEND}:ONNXGraphImporter._construct_nodes", when=_may_refuse)
def as_a_tensor(construct: Any, importer: Any, graph: Any) -> None:
    for node in graph.node:
        names = () if node.op_type in _TAKE_SHAPES else filter(None, node.input)
        values = {name: importer._nodes[name] for name in names}
        shapes = {name: each for name, each in values.items() if isinstance(each, relax.ShapeExpr)}
        reader = OnnxNode(importer, node.op_type, (), {}, importer.opset)
        importer._nodes.update(
            {name: reader.tensor_of(each.values) for name, each in shapes.items()}
        )
        construct(importer, SimpleNamespace(node=[node]))
        # Later nodes may want the shape.
        importer._nodes.update(shapes)


def _is_given_one(importer: Any, name: str, inputs: Any, *_: Any) -> bool:
    # Expand takes one only as the shape to expand to.
    operands = list(inputs)[:1] if name == "Expand" else inputs * (name not in _TAKE_SHAPES)
    return any(isinstance(each, relax.ShapeExpr) for each in operands)


# In a branch of an If it is not refused, and fails in the converter.
@around(f"{ONNX_FRONTEND}:ONNXGraphImporter._convert_operator", when=_is_given_one)
def in_a_branch(convert: Any, *arguments: Any) -> Any:
    return OnnxNode(*arguments).with_tensors().convert()
