"""A PyTorch module, through `torch.export` and TVM's importer. Eager PyTorch is its meaning."""

import ast
import operator
import re
from collections.abc import Iterator, Sequence
from typing import Any, Literal

import numpy as np
from pydantic import Field

from generators import dtypes, syntax
from generators.arithmetic import require
from generators.build import Build
from generators.case import Case, Shrinkers
from generators.handling import Handling
from generators.inputs import Input
from generators.programs.computed import Computed
from generators.shrinkers import builds, tensors

_IMPORTS = "import torch\nimport torch.nn.functional as F\n"
_EXPORT = """
examples = ({examples})
program = torch.export.export(Model(), examples{dynamic}){decompose}
mod = from_exported_program(program, run_ep_decomposition=False)
"""
_TRACE = """
{symbols}mod = from_fx(torch.fx.symbolic_trace(Model()), [{types}])
"""
# The same weights each time, and no random number is used up.
_LAYER = """\
    def __init__(self):
        super().__init__()
        with torch.random.fork_rng(devices=()):
            torch.manual_seed(0)
            self.layer = torch.{}.requires_grad_(False).eval()
            for weight in self.layer.state_dict().values():
                weight.copy_(torch.randint(1, 5, weight.shape) / 2)

"""
_EAGER = """\
results = Model()(*(torch.from_numpy(array.copy()) for array in inputs))
wanted = [each.numpy() for each in torch.utils._pytree.tree_leaves(results)]
"""


class TorchModule(Computed):
    type: Literal["torch"] = "torch"
    # Python expressions. The first reads the inputs, and each later one the result `y` so far.
    calls: tuple[str, ...]
    # Into core ATen operators, as the importer does by default.
    decompose: bool = True
    # It goes through `torch.fx` and `from_fx`, in place of `torch.export`.
    is_traced: bool = Field(default=False, exclude_if=operator.not_)
    judged_by = extra = "torch"
    is_operator_graph = is_code = may_be_invalid = True

    @property
    def handling(self) -> Handling:
        return Handling(importer="torch importer")

    def _model(self, count: int, checks: Sequence[str] = ()) -> str:
        """A call such as `nn.ReLU()(x0)` is of a layer, which a module must own."""
        first, *rest = self.calls
        if layer := re.fullmatch(r"(nn\..*\))(\(x.*)", first):
            first = f"self.layer{layer[2]}"
        parameters = ", ".join(f"x{n}" for n in range(count))
        lines = [*checks, *(f"y = {call}" for call in (first, *rest)), "return y"]
        body = "".join(f"        {line}\n" for line in lines)
        start = _LAYER.format(layer[1]) if layer else ""
        return f"class Model(torch.nn.Module):\n{start}    def forward(self, {parameters}):\n{body}"

    def source(self, inputs: Sequence[Input], build: Build) -> str:
        if self.is_traced:
            importer, model, call = "from_fx", self._model(len(inputs)), _tracing(inputs)
        else:
            importer, model = "from_exported_program", self._model(len(inputs), _relations(inputs))
            call = _exporting(inputs, self.decompose)
        return f"{_IMPORTS}from tvm.relax.frontend.torch import {importer}\n\n\n{model}\n{call}"

    def can_be_traced(self, count: int) -> bool:
        from generators.programs.pytorch.eager import can_be_traced

        return can_be_traced(_IMPORTS + self._model(count))

    def reference_source(self) -> str:
        return _EAGER

    def meaning(self, arrays: Sequence[np.ndarray]) -> Sequence[np.ndarray]:
        require(not self.lack, self.lack)
        from generators.programs.pytorch.eager import run_eagerly  # It takes seconds to import.

        return run_eagerly(_IMPORTS + self._model(len(arrays)) + _EAGER, arrays)

    def operators(self) -> tuple[str, ...]:
        outermost = (re.search(r"([\w.]+)\(", call) for call in self.calls)
        names = (found[1].removesuffix(".default") if found else "getitem" for found in outermost)
        return tuple(name.rpartition(".")[2] for name in names)

    def aim_names(self) -> set[str]:
        """An update in place is made on a clone, which is all that `operators` has of it."""
        return {*self.operators(), *re.findall(r"\)\.(\w+_)\(", self.calls[0])}

    def part_of_origin(self) -> str:
        """Reduction drops the last call unless the failure needs it."""
        return self.operators()[-1]

    def conversions(self) -> list[str]:
        return [name for name in dtypes.FLOATS if any(f".{name}" in each for each in self.calls)]

    def describe(self, inputs: Sequence[Input]) -> str:
        text = re.sub(r"\bx(\d+)", lambda name: str(inputs[int(name[1])]), self.calls[0])
        return " → ".join((text, *self.operators()[1:])) + " through from_fx" * self.is_traced

    def shrinkers(self, case: Case[Any]) -> Shrinkers:
        # Plainer values would bring ties, whose order PyTorch leaves open.
        structure = (_drop_a_call, _drop_a_keyword, *builds.OPTIONS, tensors.cap_extents)
        return Shrinkers(structure, tensors.TYPES, lambda case: True)


def _exporting(inputs: Sequence[Input], decompose: bool) -> str:
    axes = [dict.fromkeys(np.flatnonzero([*map(bool, t.symbols)]).tolist(), "AUTO") for t in inputs]
    dynamic = f", dynamic_shapes={axes}".replace("'AUTO'", "torch.export.Dim.AUTO")
    return _EXPORT.format(
        examples=" ".join(f"torch.zeros({t.shape}, dtype=torch.{t.dtype})," for t in inputs),
        dynamic=dynamic * any(axes),
        decompose=".run_decompositions()" * decompose,
    )


def _relations(inputs: Sequence[Input]) -> list[str]:
    """They tell the export of each extent that is derived from another, such as `2*n`."""
    places = {
        symbol: f"x{n}.shape[{axis}]"
        for n, tensor in enumerate(inputs)
        for axis, symbol in enumerate(tensor.symbols)
        if symbol
    }
    derived = (symbol for symbol in places if not symbol.isidentifier() and "n" in places)
    return [f"torch._check({places[each]} == {each.replace('n', places['n'])})" for each in derived]


def _tracing(inputs: Sequence[Input]) -> str:
    types = (f"([{', '.join(map(str, t.declared_shape))}], {t.dtype!r})" for t in inputs)
    symbols = 'n = tirx.Var("n", "int64")\n' * any(any(t.symbols) for t in inputs)
    return _TRACE.format(symbols=symbols, types=", ".join(types))


def _drop_a_call(case: Case[TorchModule]) -> Iterator[Case]:
    if case.program.calls[1:]:
        yield case.edited(calls=case.program.calls[:-1])
    if not case.program.decompose:
        yield case.edited(decompose=True)
    if case.program.is_traced:
        yield case.edited(is_traced=False)


def _drop_a_keyword(case: Case[TorchModule]) -> Iterator[Case]:
    first, *rest = case.program.calls
    tree = syntax.parse(first)
    for call in (node for node in ast.walk(tree) if isinstance(node, ast.Call)):
        for n in range(len(keywords := call.keywords)):
            call.keywords = keywords[:n] + keywords[n + 1 :]
            yield case.edited(calls=(ast.unparse(tree), *rest))
        call.keywords = keywords
