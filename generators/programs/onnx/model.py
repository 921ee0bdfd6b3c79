"""An ONNX model as plain data."""

import base64
from collections.abc import Iterator
from typing import TYPE_CHECKING, Self

from pydantic import field_validator

from generators.case import Program

if TYPE_CHECKING:
    import onnx


class StoredModel(Program):
    # The serialised ModelProto, in base64.
    model: str

    @field_validator("model")
    @classmethod
    def _is_base64(cls, model: str) -> str:
        base64.b64decode(model, validate=True)
        return model

    @classmethod
    def of(cls, model: "onnx.ModelProto") -> Self:
        return cls.model_validate({"model": base64.b64encode(model.SerializeToString())})

    def proto(self) -> "onnx.ModelProto":
        import onnx  # It takes a while to import.

        return onnx.load_from_string(base64.b64decode(self.model))


def every_node(graph: "onnx.GraphProto") -> Iterator["onnx.NodeProto"]:
    """Those in the branches and bodies of control flow too."""
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from every_node(attribute.g)
