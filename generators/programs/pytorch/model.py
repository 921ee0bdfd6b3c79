"""A user's exported program: the file that TVM imports, and the graph that its parts come from."""

import functools
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from generators import dtypes
from generators.arithmetic import Undefined
from generators.build import Build
from generators.case import Case, Feed, Shrinkers
from generators.inputs import MAX_ELEMENTS, Input, sizes_of
from generators.programs.parts import PARAMETER_SIZE, Model, Part, Place, chains, stands_for
from generators.programs.pytorch.graph import AtenGraph

_PRODUCTS = {"addmm", "baddbmm", "bmm", "convolution", "linear", "matmul", "mm"}
# TVM folds a tensor that is made from nothing only up to this many elements.
_MOST_FOLDED = 1024
# In elements. Each step of a reduction copies them all.
_MOST_COPIED = 2**22
# How many nodes lead up to one that the importer fails on.
_BEHIND = 12
_IMPORT = """\
from generators.programs.pytorch.archive import load
from tvm.relax.frontend.torch import from_exported_program

mod = from_exported_program(load({!r}))
"""


class Type(NamedTuple):
    dtype: str
    # A symbol stands for each expression. None is an extent that depends on the data.
    shape: tuple[int | str | None, ...]

    @property
    def symbols(self) -> tuple[str | None, ...]:
        names = tuple(extent if isinstance(extent, str) else None for extent in self.shape)
        return names * any(names)


class ExportedModel(AtenGraph, Model):
    """It is never stored, so it is not one of `KINDS`."""

    # Of the .pt2 file. A script's model has none.
    path: str = ""
    # Where its large tensors lie.
    folder: str
    # They follow the case's inputs, the smallest first.
    weights: tuple[Input, ...]
    types: dict[str, Type]
    # For each step: the name of its node, and the path of its module.
    origins: tuple[tuple[str, str], ...]

    @property
    def is_in_a_file(self) -> bool:
        return True

    @property
    def own_weights(self) -> Sequence[Input]:
        return self.weights

    @property
    def _input_count(self) -> int:
        return sum(name.startswith("x") for name in self.types) - len(self.weights)

    def source(self, inputs: Sequence[Input], build: Build) -> str:
        return _IMPORT.format(self.path)

    def values(self, arrays: Sequence[np.ndarray], names: Sequence[str]) -> list[np.ndarray]:
        rest = self.weights[len(arrays) - self._input_count :]
        return super().values([*arrays, *(each.array() for each in rest)], names)

    def conversions(self) -> list[str]:
        return [*{each.dtype for each in self.types.values()}]

    def shrinkers(self, case: Case[Any]) -> Shrinkers:
        return Shrinkers((), (), lambda case: True)

    def fed(self, arrays: Sequence[np.ndarray]) -> tuple[Input, ...]:
        """Any further arrays are its weights, where the importer has kept them as parameters."""
        return tuple(
            Input.of(f"x{n}", array, symbols=self.types[f"x{n}"].symbols)
            for n, array in enumerate(arrays[: self._input_count])
        )

    def copied(self, case: Case[Any]) -> Case | None:
        if sum(each.size for each in self.weights) > _MOST_COPIED:
            return None
        graph = AtenGraph(steps=self.steps, outputs=self.outputs, traced_at=self.traced_at)
        return case.but(program=graph, inputs=(*case.inputs, *self.weights))

    def name_of(self, place: Place) -> str:
        node, module = self.origins[place[0]]
        operators = " → ".join(self.steps[n].operator for n in place)
        return f"{node} ({operators}){module and ' in '}{module}"

    def place_behind(self, case: Case[Any], node: str) -> tuple[str, Place]:
        makers = {name: n for n, step in enumerate(self.steps) for name in step.results}
        nodes = [name for name, _ in self.origins]
        if node not in nodes:
            return node, ()
        kept = [nodes.index(node)]
        for position in kept:
            before = (makers[name] for name in self.steps[position].operands if name in makers)
            kept += [n for n in dict.fromkeys(before) if not (n in kept or self.steps[n].is_aside)]
        return self.name_of((kept[0],)), tuple(sorted(kept[:_BEHIND]))

    def parts(self, case: Case[Any], places: Sequence[Place] = ()) -> list[Part]:
        try:
            return _Cutter(case).parts(places)
        except Undefined:
            return []


class _Cutter:
    def __init__(self, case: Case[ExportedModel]) -> None:
        self.whole, self.model = case, case.program
        self.weights = {tensor.name: tensor for tensor in self.model.weights}
        # What TVM works out as it compiles. Such a node is a part too, but is fused with none.
        self.constants = {*self.weights}
        for step in self.model.steps:
            results = step.wiring.results
            if not step.is_aside and self.constants.issuperset(step.operands):
                most = MAX_ELEMENTS if step.operands else _MOST_FOLDED
                self.constants.update(name for name in results if self._size(name) <= most)
        # For each run, the values that the parts take.
        self.runs: list[Feed] = []
        self._input = functools.cache(self._uncached_input)

    def _size(self, name: str) -> float:
        shape = self.model.types[name].shape
        return float(np.prod([n if isinstance(n, int) else np.inf for n in shape]))

    def parts(self, places: Sequence[Place]) -> list[Part]:
        forms: dict[Hashable, list[Place]] = defaultdict(list)
        small = self._values([n for n in self.constants if self._size(n) <= PARAMETER_SIZE], 0)
        for place in places or self._places():
            graph, taken = self._only(place)
            kinds = ((self.model.types[n], n in self.constants) for n in taken)
            parameters = (small[name].tobytes() for name in taken if name in small)
            forms[graph.steps, *kinds, *parameters].append(place)
        needed = [*{name for each in forms.values() for name in self._only(each[0])[1]}]
        self.runs = [self._values(needed, run) for run in range(1 + len(self.whole.reruns))]
        return [*map(self._part, forms.values())]

    def _places(self) -> list[Place]:
        # Nothing can be said of the values that `empty` gives.
        live = {
            n: step.wiring
            for n, step in enumerate(self.model.steps)
            if any(step.results) and not (step.is_aside or "empty" in step.operator)
        }
        varying = {n: each for n, each in live.items() if self.constants.isdisjoint(each.results)}
        products = {n for n in varying if self.model.steps[n].operator in _PRODUCTS}
        return [*((n,) for n in live), *chains(varying, products)]

    def _only(self, place: Place) -> tuple[AtenGraph, list[str]]:
        return self.model.only(place, self.model.steps[place[-1]].wiring.results)

    def _values(self, names: Sequence[str], run: int) -> Feed:
        """A later run has no constants of its own."""
        known = self.constants if run else self.weights
        names = [name for name in names if name not in known and self._is_held(name)]
        arrays = [t.resized(({}, *self.whole.reruns)[run]) for t in self.whole.inputs]
        values = map(np.asarray, self.model.values(arrays, names) if names else ())
        small = {n: t.array() for n, t in self.weights.items() if t.size <= PARAMETER_SIZE}
        return small | dict(zip(names, values, strict=True))

    def _is_held(self, name: str) -> bool:
        is_too_large = MAX_ELEMENTS < self._size(name) < np.inf
        return self.model.types[name].dtype in dtypes.KNOWN and not is_too_large

    def _uncached_input(self, name: str, run: int) -> Input:
        if name in self.weights:
            return self.weights[name]
        if name in self.constants and run:
            return self._input(name, 0)
        traits = {"constant": name in self.constants, "symbols": self.model.types[name].symbols}
        return Input.kept_in(self.model.folder, name, self.runs[run][name], **traits)

    def _part(self, places: list[Place]) -> Part:
        names, (graph, taken) = [*map(self.model.name_of, places)], self._only(places[0])
        if not all(map(self._is_held, [*taken, *self.model.steps[places[0][-1]].wiring.results])):
            return Part(names, places, [])

        def alone(run: int) -> Case:
            inputs = (self._input(name, run).but(name=f"x{n}") for n, name in enumerate(taken))
            return self.whole.but(program=graph, inputs=tuple(inputs), reruns=(), dry_runs=())

        own = sizes_of(self._input(name, 0) for name in taken)
        graph = graph.but(traced_at={symbol: graph.traced_at[symbol] for symbol in own})
        seen = [own]

        def is_new(sizes: Mapping[str, int]) -> bool:
            seen.append({symbol: sizes[symbol] for symbol in own})
            return seen[-1] not in seen[:-1]

        reruns, others = [], []
        passed = [name for name in taken if name not in self.constants]
        for run, sizes in enumerate(self.whole.reruns, 1):
            if not is_new(sizes):
                continue
            if all(stands_for(self._input(n, 0).resized(sizes), self.runs[run][n]) for n in passed):
                reruns.append(self._stated(sizes, own))
            else:
                others.append(alone(run))
        dry_runs = [self._stated(sizes, own) for sizes in self.whole.dry_runs if is_new(sizes)]
        has_new_symbols = not own.keys() <= sizes_of(self.whole.inputs).keys()
        first = alone(0).but(reruns=reruns, dry_runs=dry_runs)
        return Part(names, places, [first, *others], has_new_symbols)

    def _stated(self, sizes: Mapping[str, int], own: Mapping[str, int]) -> dict[str, int]:
        """Those of the part, and those that the user has names for."""
        return {s: size for s, size in sizes.items() if s in own or s in self.whole.labels}
