"""A graph of ATen calls, as `torch.export` gives them: a part of a user's model."""

import operator
import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any, Literal

import numpy as np
from pydantic import Field, JsonValue

from generators import dtypes
from generators.arithmetic import Undefined, require
from generators.build import Build
from generators.case import Case, Shrinkers
from generators.frozen import Frozen
from generators.handling import Handling
from generators.inputs import Input, sizes_of
from generators.programs.computed import Computed
from generators.shrinkers import builds, tensors
from generators.shrinkers.dataflow import Wiring, smaller_parts

_OPERATORS_NAMED = 4
# A longer graph lets go of each value after its last use.
_SHORT = 30
_PRELUDE = """\
import math
import operator

import ml_dtypes
import numpy as np
import torch

aten = torch.ops.aten


# By way of their bits, since PyTorch does not know numpy's bfloat16.
def to_torch(array):
    bits = torch.tensor(array.view(f"int{8 * array.itemsize}")).contiguous()
    return bits.view(getattr(torch, array.dtype.name))


def to_numpy(value):
    tensor = torch.as_tensor(value).contiguous()
    bits = tensor.view(getattr(torch, f"int{8 * tensor.itemsize}")).numpy()
    return bits.view(str(tensor.dtype).removeprefix("torch."))
"""
_EXPORT = """
class Model(torch.nn.Module):
    def __init__(self):
        super().__init__(){buffers}

    def forward({parameters}):{checks}
        return compute({arguments})


from tvm.relax.frontend.torch import from_exported_program

examples = ({examples})
program = torch.export.export(Model(), examples{dynamic})
program.graph.eliminate_dead_code()
# The calls are already those that the importer met in the model.
mod = from_exported_program(program, run_ep_decomposition=False)
"""
_EAGER = "wanted = [to_numpy(each) for each in {}(*map(to_torch, inputs))]\n"


class Step(Frozen):
    # Python, with {0} for its first operand.
    call: str
    operands: tuple[str, ...] = ()
    # With "" for each that nothing reads.
    results: tuple[str, ...] = ()
    # It gives no tensor: it is arithmetic on sizes, or an assertion.
    is_aside: bool = Field(default=False, exclude_if=operator.not_)

    @property
    def operator(self) -> str:
        return re.sub(r"^(aten|torch\.ops\.\w+)\.", "", self.call).partition("(")[0].split(".")[0]

    @property
    def wiring(self) -> Wiring:
        return Wiring(self.operands, [*filter(None, self.results)])

    def line(self) -> str:
        call = self.call.format(*self.operands)
        # What was contiguous in the model need not be so here. An input always is.
        if self.operator == "view" and not self.operands[0].startswith("x"):
            call = call.replace("aten.view.default", "aten.reshape.default")
        return f"{', '.join(name or '_' for name in self.results or [''])} = {call}"


class AtenGraph(Computed):
    type: Literal["aten"] = "aten"
    # They call the case's inputs x0, x1 and so on.
    steps: tuple[Step, ...]
    outputs: tuple[str, ...]
    # The symbols' sizes for the export, where one of the inputs' is 0 or 1, which it would fix.
    traced_at: dict[str, int] = Field(default_factory=dict, exclude_if=operator.not_)
    # The target, if it is from a script that builds for llvm.
    llvm: dict[str, JsonValue] | None = Field(default=None, exclude_if=operator.not_)
    judged_by = extra = "torch"
    is_operator_graph = is_code = may_be_invalid = True

    @property
    def handling(self) -> Handling:
        return Handling(importer="torch importer", llvm=self.llvm)

    def _function(self, count: int) -> str:
        last = {name: n for n, step in enumerate(self.steps) for name in step.operands}
        lines = []
        for n, step in enumerate(self.steps):
            spent = {name for name in step.operands if last[name] == n} - {*self.outputs}
            lines += [step.line(), *(f"del {name}" for name in spent if self.steps[_SHORT:])]
        body = "".join(f"    {line}\n" for line in (*lines, f"return [{', '.join(self.outputs)}]"))
        return f"{_PRELUDE}\n\ndef compute({', '.join(f'x{n}' for n in range(count))}):\n{body}"

    def source(self, inputs: Sequence[Input], build: Build) -> str:
        named = {f"x{n}": tensor for n, tensor in enumerate(inputs)}
        passed = {name: tensor for name, tensor in named.items() if not tensor.constant}
        sizes = self.traced_at if min(sizes_of(inputs).values(), default=2) < 2 else {}
        axes = [{a: "DYNAMIC" for a, s in enumerate(t.symbols) if s} for t in passed.values()]
        dynamic = f", dynamic_shapes={axes}".replace("'DYNAMIC'", "torch.export.Dim.DYNAMIC")
        export = _EXPORT.format(
            buffers="".join(
                f"\n        self.register_buffer({name!r}, to_torch(constants[{t.name!r}]))"
                for name, t in named.items()
                if t.constant
            ),
            parameters=", ".join(["self", *passed]),
            checks="".join(f"\n        torch._check({each})" for each in _equalities(passed)),
            arguments=", ".join("self." * t.constant + name for name, t in named.items()),
            examples=" ".join(
                f"torch.empty({t.shape_at(sizes)}, dtype=torch.{t.dtype})," for t in passed.values()
            ),
            dynamic=dynamic * any(axes),
        )
        return f"{self._function(len(inputs))}\n{export}"

    def reference_source(self) -> str:
        return _EAGER.format("Model()")

    def values(self, arrays: Sequence[np.ndarray], names: Sequence[str]) -> list[np.ndarray]:
        """Masked if the graph is random. Raises `Undefined`."""
        require(not self.lack, self.lack)
        from generators.programs.pytorch.eager import run_eagerly  # It takes seconds to import.

        function = self.model_copy(update={"outputs": tuple(names)})._function(len(arrays))
        return run_eagerly(function + _EAGER.format("compute"), arrays)

    def meaning(self, arrays: Sequence[np.ndarray]) -> Sequence[np.ndarray]:
        return self.values(arrays, self.outputs)

    def operators(self) -> tuple[str, ...]:
        return tuple(step.operator for step in self.steps if not step.is_aside)

    def part_of_origin(self) -> str:
        return ", ".join(sorted({*self.operators()}))

    def conversions(self) -> list[str]:
        calls = " ".join(step.call for step in self.steps)
        return [name for name in dtypes.FLOATS if f"torch.{name}" in calls]

    def describe(self, inputs: Sequence[Input]) -> str:
        operators = self.operators()
        named = len(operators) <= _OPERATORS_NAMED
        what = " → ".join(operators) if named else f"{len(operators)} operators"
        return f"PyTorch {what}({', '.join(map(str, inputs))})"

    def shrinkers(self, case: Case[Any]) -> Shrinkers:
        # Plainer values would bring ties, whose order PyTorch leaves open.
        structure = (_keep_a_part, *builds.OPTIONS, tensors.cap_extents)
        return Shrinkers(structure, tensors.TYPES, lambda case: True)

    def only(self, place: Collection[int], outputs: Sequence[str]) -> tuple["AtenGraph", list[str]]:
        """These steps with those that compute their sizes, and the values that they take."""
        kept, needed = list[Step](), set(outputs)
        for n in range(max(place), -1, -1):
            step = self.steps[n]
            if n in place or (step.is_aside and not needed.isdisjoint(step.results)):
                kept.insert(0, step)
                needed.update(step.operands)
        made = [name for step in kept for name in step.results if name in needed]
        taken = [*dict.fromkeys(n for step in kept for n in step.operands if n not in made)]
        names = {name: f"v{n}" for n, name in enumerate(made)}
        names |= {name: f"x{n}" for n, name in enumerate(taken)}
        steps = tuple(
            step.but(
                operands=[names[name] for name in step.operands],
                results=[names.get(name, "") for name in step.results],
            )
            for step in kept
        )
        renamed = tuple(names[name] for name in outputs)
        return AtenGraph(
            steps=steps, outputs=renamed, traced_at=self.traced_at, llvm=self.llvm
        ), taken


def _equalities(inputs: dict[str, Input]) -> Iterator[str]:
    """The export gives each axis a symbol of its own, until it is told otherwise."""
    first: dict[str, str] = {}
    for name, tensor in inputs.items():
        for axis, symbol in enumerate(tensor.symbols):
            extent = f"{name}.shape[{axis}]"
            if symbol and first.setdefault(symbol, extent) != extent:
                yield f"{first[symbol]} == {extent}"


def _keep_a_part(case: Case[AtenGraph]) -> Iterator[Case]:
    graph, symbols = case.program, {size: name for name, size in sizes_of(case.inputs).items()}
    live = [n for n, step in enumerate(graph.steps) if not step.is_aside]
    wiring = [graph.steps[n].wiring for n in live]
    if not (parts := [*smaller_parts(wiring, graph.outputs)]):
        return
    names = [name for node in wiring for name in node.results]
    try:
        values = graph.values([tensor.array() for tensor in case.inputs], names)
    except Undefined:
        return
    computed = dict(zip(names, map(np.asarray, values), strict=True))

    def as_input(position: int, name: str) -> Input:
        if name not in computed:
            return case.inputs[int(name[1:])].but(name=f"x{position}")
        axes = tuple(map(symbols.get, computed[name].shape))
        return Input.of(f"x{position}", computed[name], symbols=axes * any(axes))

    for part in parts:
        smaller, taken = graph.only([live[n] for n in part.nodes], part.outputs)
        if all(computed[name].dtype.name in dtypes.KNOWN for name in computed.keys() & taken):
            yield case.but(program=smaller, inputs=tuple(map(as_input, range(len(taken)), taken)))
