"""A graph of Relax operators."""

import json
from collections.abc import Container, Sequence
from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np
from pydantic import AfterValidator, Field, JsonValue

from generators.arithmetic import Arithmetic, Program, Undefined, Value
from generators.build import Build
from generators.frozen import Frozen
from generators.inputs import Input
from generators.ops import OPS
from generators.ops.error_bounds import require
from generators.programs.graph.computed_parameters import STEPS
from generators.programs.graph.relax_source import relax_source

if TYPE_CHECKING:
    import onnx

# Titles name this many operators at the most.
_DESCRIBED_NODES = 4


def _identifier(name: str) -> str:
    if not (name.isidentifier() and name.isascii()):
        raise ValueError(f"{name!r} is not an identifier")
    return name


def _one_of(table: Container[str], what: str) -> AfterValidator:
    def known(name: str) -> str:
        if name not in table:
            raise ValueError(f"unknown {what} {name!r}")
        return name

    return AfterValidator(known)


def _finite(attrs: dict[str, JsonValue]) -> dict[str, JsonValue]:
    json.dumps(attrs, allow_nan=False)
    return attrs


Name = Annotated[str, AfterValidator(_identifier)]


class Node(Frozen):
    op: Annotated[str, _one_of(OPS, "operator")]
    # Inputs, or results of earlier nodes.
    operands: tuple[Name, ...]
    results: tuple[Name, ...]
    attrs: Annotated[dict[Name, JsonValue], AfterValidator(_finite)] = Field(default_factory=dict)
    # In ONNX: the steps that compute its parameters, outermost first. With none it is plain.
    spelling: tuple[Annotated[str, _one_of(STEPS, "step")], ...] = ()


class Graph(Program):
    type: Literal["graph"] = "graph"
    nodes: tuple[Node, ...]
    outputs: tuple[Name, ...]

    def values(self, inputs: dict[str, Value], arithmetic: Arithmetic) -> dict[str, Value]:
        """The inputs and every result, by name. Raises `Undefined`."""
        values = dict(inputs)
        for node in self.nodes:
            results = OPS[node.op].apply(_look_up(values, node.operands), node.attrs, arithmetic)
            require(len(results) == len(node.results), f"{node.op} has {len(results)} results")
            for name, result in zip(node.results, results, strict=True):
                require(name not in values, f"{name} is defined twice")
                values[name] = result
        return values

    def evaluate(self, inputs: dict[str, Value], arithmetic: Arithmetic) -> list[Value]:
        require(self.outputs, "the graph has no outputs")
        return _look_up(self.values(inputs, arithmetic), self.outputs)

    def source(self, inputs: Sequence[Input], build: Build) -> str:
        return relax_source(self, inputs)

    def onnx_model(self, inputs: Sequence[Input], opset: int | None) -> "onnx.ModelProto | None":
        from generators.programs.graph.onnx_export import onnx_model

        feed = {tensor.name: Value.of(tensor.array()) for tensor in inputs}
        try:
            with np.errstate(all="ignore"):
                values = self.values(feed, Arithmetic())
            _look_up(values, self.outputs)
        except Undefined:
            return None
        return onnx_model(self, inputs, values, opset)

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


def _look_up(values: dict[str, Value], names: Sequence[str]) -> list[Value]:
    for name in names:
        require(name in values, f"{name} is not defined")
    return [values[name] for name in names]
