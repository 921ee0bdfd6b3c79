"""A user's ONNX model. It has no rows in our operator table: ONNX's own runners evaluate it."""

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

from generators.arithmetic import Arithmetic, Value
from generators.build import Build
from generators.case import Case, Shrinkers
from generators.emit import importer_source
from generators.inputs import Input
from generators.programs.onnx.model import StoredModel, every_node
from generators.programs.parts import Model, Part, Place

if TYPE_CHECKING:
    import onnx

_OPERATORS_NAMED = 4


class OnnxModel(StoredModel, Model):
    type: Literal["onnx"] = "onnx"
    oracle = "onnx"
    is_operator_graph = is_onnx = True

    def evaluate(self, inputs: dict[str, Value], arithmetic: Arithmetic) -> list[Value]:
        return []

    def shrinkers(self, case: Case[Any]) -> Shrinkers:
        from generators.programs.onnx.shrinkers import shrinkers_for  # It imports onnxruntime.

        return shrinkers_for(case)

    def parts(self, case: Case[Any], places: Sequence[Place] = ()) -> list[Part]:
        from generators.programs.onnx.parts import parts_of

        return parts_of(case, places)

    def place_behind(self, case: Case[Any], node: str) -> tuple[str, Place]:
        from generators.programs.onnx.parts import place_behind

        return place_behind(case, node)

    def onnx_model(self, inputs: Sequence[Input], opset: int | None) -> "onnx.ModelProto":
        return self.proto()

    def source(self, inputs: Sequence[Input], build: Build) -> str:
        return importer_source(inputs, build)

    def operators(self) -> tuple[str, ...]:
        return _operators(self)

    def aim_names(self) -> set[str]:
        nodes = every_node(self.proto().graph)
        named = {f"{node.domain}.{node.op_type}".removeprefix(".") for node in nodes}
        return named - {"Constant"} or named

    def size(self) -> int:
        graph = self.proto().graph
        return len(graph.initializer) + sum(1 + len(node.attribute) for node in every_node(graph))

    def describe(self, inputs: Sequence[Input]) -> str:
        operators = self.operators()
        named = len(operators) <= _OPERATORS_NAMED
        what = " → ".join(operators) if named else f"{len(operators)} operators"
        return f"ONNX {what}({', '.join(map(str, inputs))})"


# A real model takes seconds to parse.
@functools.lru_cache(4)
def _operators(program: OnnxModel) -> tuple[str, ...]:
    nodes = every_node(program.proto().graph)
    return tuple(node.op_type for node in nodes if node.op_type != "Constant")
