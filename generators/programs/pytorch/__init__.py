"""A PyTorch module, through `torch.export` and TVM's importer. Eager PyTorch is its meaning."""

import ast
import re
from collections.abc import Iterator, Sequence
from typing import Any, Literal

import numpy as np

from generators import dtypes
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
    judged_by = extra = "torch"
    is_operator_graph = is_code = may_be_invalid = True

    @property
    def handling(self) -> Handling:
        return Handling(importer="torch importer")

    def _model(self, count: int) -> str:
        parameters = ", ".join(f"x{n}" for n in range(count))
        lines = [*(f"y = {call}" for call in self.calls), "return y"]
        body = "".join(f"        {line}\n" for line in lines)
        return f"class Model(torch.nn.Module):\n    def forward(self, {parameters}):\n{body}"

    def source(self, inputs: Sequence[Input], build: Build) -> str:
        axes = [
            dict.fromkeys(np.flatnonzero([*map(bool, t.symbols)]).tolist(), "AUTO") for t in inputs
        ]
        dynamic = f", dynamic_shapes={axes}".replace("'AUTO'", "torch.export.Dim.AUTO")
        export = _EXPORT.format(
            examples=" ".join(f"torch.zeros({t.shape}, dtype=torch.{t.dtype})," for t in inputs),
            dynamic=dynamic * any(axes),
            decompose=".run_decompositions()" * self.decompose,
        )
        importer = "from tvm.relax.frontend.torch import from_exported_program\n"
        return f"{_IMPORTS}{importer}\n\n{self._model(len(inputs))}\n{export}"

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
        return " → ".join((text, *self.operators()[1:]))

    def shrinkers(self, case: Case[Any]) -> Shrinkers:
        # Plainer values would bring ties, whose order PyTorch leaves open.
        structure = (_drop_a_call, _drop_a_keyword, *builds.OPTIONS, tensors.cap_extents)
        return Shrinkers(structure, tensors.TYPES, lambda case: True)


def _drop_a_call(case: Case[TorchModule]) -> Iterator[Case]:
    if case.program.calls[1:]:
        yield case.edited(calls=case.program.calls[:-1])
    if not case.program.decompose:
        yield case.edited(decompose=True)


def _drop_a_keyword(case: Case[TorchModule]) -> Iterator[Case]:
    first, *rest = case.program.calls
    tree = ast.parse(first)
    for call in (node for node in ast.walk(tree) if isinstance(node, ast.Call)):
        for n in range(len(keywords := call.keywords)):
            call.keywords = keywords[:n] + keywords[n + 1 :]
            yield case.edited(calls=(ast.unparse(tree), *rest))
        call.keywords = keywords
