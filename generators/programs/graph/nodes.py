"""A graph's nodes, and the values that they compute."""

import json
from collections.abc import Container, Sequence
from typing import Annotated

import numpy as np
from pydantic import AfterValidator, Field, JsonValue

from generators.arithmetic import Arithmetic, Value, require
from generators.case import Program
from generators.frozen import Frozen
from generators.inputs import Input
from generators.ops import OPS
from generators.programs.graph.computed_parameters import STEPS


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
    parameter_steps: tuple[Annotated[str, _one_of(STEPS, "step")], ...] = Field(
        default=(), alias="spelling"
    )


class Dataflow(Program):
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

    def values_on(self, inputs: Sequence[Input], /, **sizes: int) -> dict[str, Value]:
        with np.errstate(all="ignore"):
            return self.values({t.name: Value.of(t.resized(sizes)) for t in inputs}, Arithmetic())

    def evaluate(self, inputs: dict[str, Value], arithmetic: Arithmetic) -> list[Value]:
        require(self.outputs, "the graph has no outputs")
        return _look_up(self.values(inputs, arithmetic), self.outputs)


def _look_up(values: dict[str, Value], names: Sequence[str]) -> list[Value]:
    for name in names:
        require(name in values, f"{name} is not defined")
    return [values[name] for name in names]
