"""A model as parts that can each be judged alone, on the reference's own intermediate values.

A part has the sizes and the symbols that it has in the model, so TVM gives it the same schedule.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import onnx
from onnx import numpy_helper

from generators import dtypes
from generators.case import Case, Feed
from generators.inputs import Input, sizes_of
from generators.programs.onnx.assembly import assemble, if_valid
from generators.programs.onnx.dimensions import plain
from generators.programs.onnx.model import StoredModel, operands
from generators.programs.onnx.runners import watchers
from generators.programs.onnx.shapes import READS_A_SHAPE, shapes_at
from generators.programs.parts import PARAMETER_SIZE, Part, Place, chains, stands_for
from generators.shrinkers.dataflow import Wiring

_PRODUCTS = {"Conv", "ConvInteger", "ConvTranspose", "Einsum", "Gemm", "MatMul", "MatMulInteger"}


class _Run(NamedTuple):
    sizes: dict[str, int]
    values: Feed
    is_dry: bool = False


def parts_of(case: Case[StoredModel], places: Sequence[Place] = ()) -> list[Part]:
    """These, or each node and then each chain that TVM may fuse. Those of one form are one part."""
    model = case.program.proto()
    if not (runs := _runs(case, model)):
        return []
    cutter = _Cutter(case, model, runs)
    forms: dict[Hashable, list[Place]] = defaultdict(list)
    nodes = model.graph.node
    live = {n: Wiring(operands(nodes[n]), nodes[n].output) for n in cutter.live}
    products = {n for n in live if nodes[n].op_type in _PRODUCTS}
    for place in places or (*((n,) for n in live), *chains(live, products)):
        forms[cutter.form(place)].append(place)
    return [*map(cutter.part, forms.values())]


def place_behind(case: Case[StoredModel], result: str) -> tuple[str, Place]:
    """The name of the node that gives this result, and its place with all that its shapes need."""
    model = case.program.proto()
    nodes, values = model.graph.node, shapes_at(model, case.inputs, {}).values
    last = next(n for n, node in enumerate(nodes) if result in node.output)
    kept, needed = [last], {*operands(nodes[last])} - {""}
    for n in reversed(range(last)):
        results = [values.get(name) for name in needed.intersection(nodes[n].output)]
        if any(a is None or not dtypes.is_float(a.dtype.name) or not a.ndim for a in results):
            kept.insert(0, n)
            needed.update(filter(None, operands(nodes[n])))
    return _name([nodes[last]]), tuple(kept)


def _name(nodes: Sequence[onnx.NodeProto]) -> str:
    return f"{nodes[0].name or nodes[0].output[0]} ({' → '.join(n.op_type for n in nodes)})"


def _runs(case: Case[StoredModel], model: onnx.ModelProto) -> list[_Run]:
    """Every value at each size. None if the reference refuses one."""
    for watch in watchers(model):
        if all(watched := [*map(watch, case.feeds())]):
            break
    else:
        return []
    weights = {t.name: numpy_helper.to_array(t) for t in model.graph.initializer}
    own = sizes_of(case.inputs)
    runs = [
        _Run(own | sizes, weights | (values or {}))
        for sizes, values in zip(({}, *case.reruns), watched, strict=True)
    ]
    for sizes in case.dry_runs:
        # A shape that depends on the data stays as it was.
        shapes = runs[0].values | shapes_at(model, case.inputs, sizes).values
        runs.append(_Run(own | sizes, shapes, is_dry=True))
    # One build cannot give a value two ranks, so only the whole model can be judged at such a size.
    ranks = {name: array.ndim for name, array in runs[0].values.items()}
    return [run for run in runs if ranks.items() <= {(n, a.ndim) for n, a in run.values.items()}]


class _Cutter:
    def __init__(self, case: Case[StoredModel], model: onnx.ModelProto, runs: list[_Run]) -> None:
        self.whole, self.model, self.runs, self.first = case, model, runs, runs[0].values
        # By the sizes that it has in the runs.
        self.symbols = {tuple(run.sizes[s] for run in runs): s for s in plain(runs[0].sizes)}
        # The values that a part takes as inputs, and the nodes that TVM makes kernels of.
        self.varying = {tensor.name for tensor in case.inputs}
        self.live: list[int] = []
        # The node that gives each value which is arithmetic on the sizes. A part keeps its own.
        self.sizing: dict[str, int] = {}
        for position, node in enumerate(model.graph.node):
            self._sort(position, node)

    def _sort(self, position: int, node: onnx.NodeProto) -> None:
        names, results = {*operands(node)}, [*filter(None, node.output)]
        is_a_shape = node.op_type in READS_A_SHAPE
        if is_a_shape or not names & self.varying:
            if not (is_a_shape or names & self.sizing.keys()):
                return
            if all(map(self._is_parameter, results)):
                self.sizing |= {name: position for name in results if self._changes(name)}
                return
        self.varying.update(results)
        self.live.append(position)

    def _is_parameter(self, name: str) -> bool:
        is_small = name in self.first and self.first[name].size <= PARAMETER_SIZE
        return is_small and len({run.values[name].shape for run in self.runs}) == 1

    def _changes(self, name: str) -> bool:
        return not all(np.array_equal(run.values[name], self.first[name]) for run in self.runs)

    def _extents(self, name: str) -> list[tuple[int, ...]]:
        """For each axis, its size in each run."""
        return [*zip(*(run.values[name].shape for run in self.runs), strict=True)]

    def _nodes(self, place: Place) -> list[onnx.NodeProto]:
        """With those that compute its shapes."""
        nodes, kept = self.model.graph.node, [*place]
        for position in kept:
            makers = (self.sizing[n] for n in operands(nodes[position]) if n in self.sizing)
            kept += [maker for maker in dict.fromkeys(makers) if maker not in kept]
        return [nodes[position] for position in sorted(kept)]

    def form(self, place: Place) -> Hashable:
        def of(name: str) -> Hashable:
            if (array := self.first.get(name)) is None:
                return name
            is_parameter = name not in self.varying and array.size <= PARAMETER_SIZE
            kind = array.dtype, name in self.varying, is_parameter and array.tobytes()
            return *kind, *self._extents(name)

        nodes = self._nodes(place)
        names = [*_used(nodes), *(name for node in nodes for name in node.output), ""]
        return *map(of, _used(nodes)), *(
            (node.op_type, str(node.attribute), *map(names.index, node.input), len(node.output))
            for node in nodes
        )

    def part(self, places: list[Place]) -> Part:
        names = [_name([self.model.graph.node[n] for n in place]) for place in places]
        nodes = self._nodes(places[0])
        passed = [name for name in _used(nodes) if name in self.varying]
        if not self.first.keys() >= {*_used(nodes)} or any(
            self.first[name].dtype.name not in dtypes.ALL for name in passed
        ):
            return Part(names, places, [])
        changing = dict.fromkeys(e for n in passed for e in self._extents(n) if len({*e}) > 1)
        symbols = {each: self.symbols.get(each, f"m{n}") for n, each in enumerate(changing)}
        cases = [*self._cases(nodes, passed, symbols)]
        has_new_symbols = not symbols.keys() <= self.symbols.keys()
        return Part(names, places, [*filter(None, cases)] * all(cases), has_new_symbols)

    def _cases(
        self, nodes: list[onnx.NodeProto], passed: list[str], symbols: dict[tuple[int, ...], str]
    ) -> Iterator[Case | None]:
        def inputs_in(run: _Run) -> tuple[Input, ...]:
            named = {name: tuple(map(symbols.get, self._extents(name))) for name in passed}
            return tuple(
                Input.of(name, run.values[name], symbols=each if any(each) else ())
                for name, each in named.items()
            )

        def alone(inputs: tuple[Input, ...]) -> Case | None:
            case = self.whole.but(inputs=inputs, reruns=(), dry_runs=())
            return next(if_valid(case, model), None)

        inputs, outputs = inputs_in(self.runs[0]), [*filter(None, nodes[-1].output)]
        constants = (name for name in _used(nodes) if name not in passed)
        weights = [numpy_helper.from_array(self.first[name], name) for name in constants]
        model = assemble(self.model, nodes, inputs, weights, outputs)
        case, reruns, dry_runs, others = alone(inputs), [], [], []
        seen = {tuple(each[0] for each in symbols)}
        for n, run in enumerate(self.runs):
            if (own := tuple(each[n] for each in symbols)) not in seen:
                seen.add(own)
                sizes = run.sizes | dict(zip(symbols.values(), own, strict=True))
                if run.is_dry:
                    dry_runs.append(sizes)
                elif all(stands_for(t.resized(sizes), run.values[t.name]) for t in inputs):
                    reruns.append(sizes)
                else:
                    others.append(alone(inputs_in(run)))
        yield case and case.but(reruns=reruns, dry_runs=dry_runs)
        yield from others


def _used(nodes: Sequence[onnx.NodeProto]) -> list[str]:
    made = {"", *(name for node in nodes for name in node.output)}
    return [*dict.fromkeys(name for node in nodes for name in operands(node) if name not in made)]
