"""An ONNX model as plain data."""

import base64
import functools
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Self

from pydantic import AfterValidator

from generators.case import Program

if TYPE_CHECKING:
    import onnx


def _is_base64(text: str) -> str:
    base64.b64decode(text, validate=True)
    return text


@functools.lru_cache(1)
def _decoded(text: str) -> bytes:
    return base64.b64decode(text)


class StoredModel(Program):
    # The serialised ModelProto, in base64.
    model: Annotated[str, AfterValidator(_is_base64)]

    @classmethod
    def of(cls, model: "onnx.ModelProto") -> Self:
        return cls.model_validate({"model": base64.b64encode(model.SerializeToString())})

    def proto(self) -> "onnx.ModelProto":
        import onnx  # It takes a while to import.

        return onnx.load_from_string(_decoded(self.model))


def every_graph(graph: "onnx.GraphProto") -> list["onnx.GraphProto"]:
    inner = (a.g for node in every_node(graph) for a in node.attribute if a.HasField("g"))
    return [graph, *inner]


def every_node(graph: "onnx.GraphProto") -> Iterator["onnx.NodeProto"]:
    """Those in the branches and bodies of control flow too."""
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from every_node(attribute.g)


def operands(node: "onnx.NodeProto") -> list[str]:
    """With the outer values that its subgraphs use."""
    graphs = [attribute.g for attribute in node.attribute if attribute.HasField("g")]
    inner = [nested for graph in graphs for nested in every_node(graph)]
    local = {name for nested in inner for name in nested.output}
    local |= {value.name for graph in graphs for value in graph.input}
    local |= {tensor.name for graph in graphs for tensor in graph.initializer}
    return [*node.input, *(name for nested in inner for name in nested.input if name not in local)]
