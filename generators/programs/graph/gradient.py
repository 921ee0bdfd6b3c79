"""The gradient that Relax derives for a graph. Its meaning is a difference quotient."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from generators.arithmetic import Arithmetic, Value, require
from generators.build import Build
from generators.case import Case, Shrinkers
from generators.handling import Handling
from generators.inputs import Input
from generators.programs.computed import Computed
from generators.programs.graph import Graph
from generators.programs.graph.shrinkers import bypass_a_node, keep_a_part, simplify_nodes
from generators.shrinkers import builds, is_defined, tensors

_STEP = 1e-5
# Slopes on the two sides of a point that differ by more than this part meet in a kink.
_KINK = 1e-3
_STEEP_AT_ZERO = ("sqrt", "power")
_DERIVE = """
mod = relax.transform.Gradient("main", [mod["main"].params[0]])(mod)
mod = tvm.IRModule({"main": mod["main_adjoint"].with_attr("global_symbol", "main")})
"""


class Gradient(Computed):
    """Of a loss on the graph's first output, with respect to its first input."""

    type: Literal["gradient"] = "gradient"
    graph: Graph
    # The graph's inputs, in order.
    names: tuple[str, ...]
    is_operator_graph = may_be_invalid = True
    # A change that float64 loses in a term of the loss is missing from the slope.
    resolution = float(np.finfo("float64").eps) / _STEP

    @property
    def handling(self) -> Handling:
        return Handling(importer="Gradient")

    def source(self, inputs: Sequence[Input], build: Build) -> str:
        forward = self.graph.but(outputs=self.graph.outputs[:1]).source(inputs, build)
        before, _, after = forward.partition("bb.emit_output(")
        return f"{before}bb.emit_output(R.sum(R.sin({after.replace(')', ')))', 1)}{_DERIVE}"

    def meaning(self, arrays: Sequence[np.ndarray]) -> Sequence[np.ndarray]:
        first, *others = (a.astype("float64") if a.dtype.kind == "f" else a for a in arrays)
        require(arrays[0].dtype.kind == "f", "only a float has a gradient")

        def loss(x: np.ndarray) -> float:
            output = self._value(self.graph.outputs[0], x, others)
            # Beyond this, the sine of a float32 is mostly its rounding.
            require(output.dtype.kind == "f" and np.all(np.abs(output) < 30), "the result is large")
            return float(np.sin(output).sum())

        # Where one is 0, the chain rule multiplies an infinite slope by a slope of 0.
        for node in (node for node in self.graph.nodes if node.op in _STEEP_AT_ZERO):
            base = self._value(node.operands[0], first, others)
            require(np.all(base != 0), "an operator has no derivative there")
        here, nudges = loss(first), _STEP * np.eye(first.size).reshape(-1, *first.shape)
        ahead, behind = (
            np.reshape(
                [sign * (loss(first + sign * each) - here) / _STEP for each in nudges], first.shape
            )
            for sign in (1, -1)
        )
        has_kink = np.abs(ahead - behind) > _KINK * (10 + np.abs(ahead))
        slope = ((ahead + behind) / 2).astype(arrays[0].dtype)
        # A sum of many sines cancels, so the loss itself says little.
        unjudged = np.ma.masked_array(np.asarray(here, slope.dtype), True)
        return [unjudged, np.ma.masked_array(slope, has_kink)]

    def _value(self, name: str, first: np.ndarray, others: Sequence[np.ndarray]) -> np.ndarray:
        inputs = dict(zip(self.names, map(Value.of, (first, *others)), strict=True))
        graph = self.graph.model_copy(update={"outputs": (name,)})
        return np.asarray(graph.evaluate(inputs, Arithmetic())[0].array)

    def operators(self) -> tuple[str, ...]:
        return self.graph.operators()

    def part_of_origin(self) -> str:
        return ", ".join(sorted({*self.operators()}))

    def describe(self, inputs: Sequence[Input]) -> str:
        return f"the gradient of {self.graph.describe(inputs)}"

    def shrinkers(self, case: Case[Any]) -> Shrinkers:
        def of_the_graph(propose: Any) -> Any:
            return lambda case: map(
                differentiated, filter(is_defined, propose(case.but(program=case.program.graph)))
            )

        structure = (keep_a_part, bypass_a_node, *builds.OPTIONS, tensors.cap_extents)
        details = (tensors.shrink_extents, simplify_nodes)
        return Shrinkers(
            [*map(of_the_graph, structure)], [*map(of_the_graph, details)], lambda case: True
        )


def differentiated(case: Case[Any]) -> Case:
    inputs = tuple(each.but(constant=False) for each in case.inputs)
    program = Gradient(graph=case.program, names=tuple(each.name for each in inputs))
    return case.but(program=program, inputs=inputs)
