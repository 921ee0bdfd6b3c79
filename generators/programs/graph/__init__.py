"""A graph of Relax operators."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from generators.arithmetic import Undefined
from generators.build import Build
from generators.case import Case, Shrinkers
from generators.inputs import Input
from generators.programs.graph.inferred_types import inferred_type_checks
from generators.programs.graph.nodes import Dataflow
from generators.programs.graph.relax_source import relax_source
from generators.programs.graph.shrinkers import SHRINKERS

if TYPE_CHECKING:
    import onnx

# Titles name this many operators at the most.
_DESCRIBED_NODES = 4


class Graph(Dataflow):
    type: Literal["graph"] = "graph"
    is_operator_graph = True

    def source(self, inputs: Sequence[Input], build: Build) -> str:
        return relax_source(self, inputs)

    def onnx_model(self, inputs: Sequence[Input], opset: int | None) -> "onnx.ModelProto | None":
        from generators.programs.graph.onnx_export import onnx_model  # onnx is slow to import

        try:
            values = self.values_on(inputs)
        except Undefined:
            return None
        return onnx_model(self, inputs, values, opset) if {*self.outputs} <= {*values} else None

    def describe(self, inputs: Sequence[Input]) -> str:
        if len(self.nodes) > _DESCRIBED_NODES:
            first = ", ".join(self.operators()[:_DESCRIBED_NODES])
            return f"{first} and {len(self.nodes) - _DESCRIBED_NODES} more"
        texts = {tensor.name: str(tensor) for tensor in inputs}
        for node in self.nodes:
            operands = ", ".join(texts.get(name, name) for name in node.operands)
            texts |= dict.fromkeys(node.results, f"{node.op}({operands})")
        return ", ".join(dict.fromkeys(texts.get(name, name) for name in self.outputs))

    def operators(self) -> tuple[str, ...]:
        return tuple(node.op for node in self.nodes)

    def shrinkers(self, case: Case) -> Shrinkers:
        return SHRINKERS

    def type_checks(self, inputs: Sequence[Input]) -> str:
        return inferred_type_checks(self, inputs)

    def conversions(self) -> list[str]:
        return [str(node.attrs["dtype"]) for node in self.nodes if node.attrs.get("dtype")]
