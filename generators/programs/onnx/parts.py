"""A model as parts that can each be judged alone, on the reference's own intermediate values."""

import copy
import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import onnx
from onnx import numpy_helper

from generators import dtypes
from generators.case import Case, Feed
from generators.inputs import Input
from generators.programs.onnx.assembly import assemble, if_valid, input_maker, operands
from generators.programs.onnx.model import StoredModel
from generators.programs.onnx.runners import every_value
from generators.shrinkers import tensors

# In multiply-adds, for a device of scale 1: the simulator takes a few seconds.
_MOST_WORK = 2**21
# What moving an element costs, in the same unit.
_PER_ELEMENT = 8
# TVM fuses what follows one of these into it, and it into nothing.
_PRODUCTS = {"Conv", "ConvInteger", "ConvTranspose", "Einsum", "Gemm", "MatMul", "MatMulInteger"}
_LONGEST_CHAIN = 6
# A constant of up to so many elements may be a shape, an axis or an exponent.
_PARAMETER_SIZE = 8
_ONLY_READ_A_SHAPE = ("Shape", "Size")


class Part(NamedTuple):
    # For each part of this form in the model: what it is called, and the positions of its nodes.
    names: list[str]
    places: list[tuple[int, ...]]
    # None if it cannot be made a model of its own.
    case: Case | None
    is_shrunk: bool


def parts_of(case: Case[StoredModel], scale: int) -> list[Part]:
    """Each node, and then each chain that TVM may fuse. Those of one form are one part."""
    model = case.program.proto()
    if (values := every_value(model, case.feeds()[0])) is None:
        return []
    nodes, varying, live = model.graph.node, {tensor.name for tensor in case.inputs}, []
    for n, node in enumerate(nodes):
        if node.op_type not in _ONLY_READ_A_SHAPE and varying.intersection(operands(node)):
            varying.update(filter(None, node.output))
            live.append(n)
    forms: dict[Hashable, list[tuple[int, ...]]] = defaultdict(list)
    for place in (*((n,) for n in live), *_chains(model.graph, live)):
        forms[_form([nodes[n] for n in place], values, varying)].append(place)
    parts = []
    for places in forms.values():
        kept = [nodes[n] for n in places[0]]
        names = [_name([nodes[n] for n in place]) for place in places]
        piece = _Piece(case, model, kept, {name: values[name] for name in _used(kept)}, varying)
        small = piece.within(_MOST_WORK * scale**2)
        parts.append(Part(names, places, small.case(), small is not piece))
    return parts


def part_at(case: Case[StoredModel], result: str) -> Part:
    """The node that gives this result, with its symbols and all that computes its shapes."""
    model = case.program.proto()
    nodes, values = model.graph.node, every_value(model, case.feeds()[0]) or {}
    last = next(n for n, node in enumerate(nodes) if result in node.output)
    kept, needed = [nodes[last]], {*operands(nodes[last])}
    for node in reversed(nodes[:last]) if values else ():
        results = [values[name] for name in node.output if name in needed - {""}]
        if any(not dtypes.is_float(a.dtype.name) or a.size <= _PARAMETER_SIZE for a in results):
            kept.insert(0, node)
            needed.update(operands(node))
    weights = [tensor for tensor in model.graph.initializer if tensor.name in needed]
    passed = [name for name in _used(kept) if all(name != tensor.name for tensor in weights)]
    found = None
    if values and all(values[name].dtype.name in dtypes.ALL for name in passed):
        inputs = tuple(map(input_maker(case, model, values), passed))
        smaller = assemble(model, kept, inputs, weights, [result])
        found = next(if_valid(case.but(inputs=inputs), smaller), None)
    return Part([_name([nodes[last]])], [(last,)], found, is_shrunk=False)


def _name(nodes: Sequence[onnx.NodeProto]) -> str:
    return f"{nodes[0].name or nodes[0].output[0]} ({' → '.join(n.op_type for n in nodes)})"


def _chains(graph: onnx.GraphProto, live: Sequence[int]) -> Iterator[tuple[int, ...]]:
    """Runs of nodes in which each is the only reader of the one before."""
    readers = defaultdict(set)
    for n in live:
        for name in operands(graph.node[n]):
            readers[name].add(n)
    chains: dict[int, tuple[int, ...]] = {}
    for n in live:
        chain, node = (*chains.pop(n, ()), n), graph.node[n]
        after = {reader for name in node.output for reader in readers[name]} - chains.keys()
        has_one = sum(len(readers[name]) for name in node.output) == len(after) == 1
        if (
            has_one
            and graph.node[min(after)].op_type not in _PRODUCTS
            and len(chain) < _LONGEST_CHAIN
        ):
            chains[min(after)] = chain
        elif len(chain) > 1:
            yield chain


def _used(nodes: Sequence[onnx.NodeProto]) -> list[str]:
    made = {"", *(name for node in nodes for name in node.output)}
    return [*dict.fromkeys(name for node in nodes for name in operands(node) if name not in made)]


def _form(nodes: Sequence[onnx.NodeProto], values: Feed, varying: set[str]) -> Hashable:
    def of(name: str) -> Hashable:
        array = values[name]
        is_parameter = name not in varying and array.size <= _PARAMETER_SIZE
        return array.dtype, array.shape, name in varying, is_parameter and array.tobytes()

    names = [*_used(nodes), *(name for node in nodes for name in node.output), ""]
    return *map(of, _used(nodes)), *(
        (node.op_type, str(node.attribute), *map(names.index, node.input), len(node.output))
        for node in nodes
    )


class _Piece(NamedTuple):
    whole: Case[StoredModel]
    like: onnx.ModelProto
    nodes: Sequence[onnx.NodeProto]
    arrays: Feed
    varying: set[str]

    def case(self) -> Case | None:
        passed = {name: a for name, a in self.arrays.items() if name in self.varying}
        if any(array.dtype.name not in dtypes.ALL for array in passed.values()):
            return None
        inputs = tuple(Input.of(*each) for each in passed.items())
        weights = [numpy_helper.from_array(a, n) for n, a in self.arrays.items() if n not in passed]
        outputs = [name for name in self.nodes[-1].output if name]
        model = assemble(self.like, self.nodes, inputs, weights, outputs)
        return next(if_valid(self.whole.but(inputs=inputs), model), None)

    def work(self) -> float:
        sizes = sorted(array.size for array in self.arrays.values())
        if self.nodes[0].op_type not in _PRODUCTS:
            return _PER_ELEMENT * sum(sizes)
        # Each weight meets each row of the other operand, or each of its pixels.
        data, weights = (self.arrays[name] for name in self.nodes[0].input[:2])
        channels = data.shape[1 if self.nodes[0].op_type.startswith("Conv") else -1]
        batch = math.prod(weights.shape[:-2]) if self.nodes[0].op_type == "MatMul" else 1
        return _PER_ELEMENT * sum(sizes) + data.size * weights.size / max(channels * batch, 1)

    def within(self, most: float) -> "_Piece":
        """Halves the longest extent that ONNX lets it, until the work is small enough."""
        if self.work() <= most:
            return self
        extents = sorted({n for array in self.arrays.values() for n in array.shape if n > 1})
        halved = map(self._halving, reversed(extents))
        return next((piece.within(most) for piece in halved if piece.case()), self)

    def _halving(self, extent: int) -> "_Piece":
        half = (extent + 1) // 2

        def cut(name: str, array: np.ndarray) -> np.ndarray:
            array = tensors.cut(array, extent, half)
            if array.dtype != np.int64:
                return array
            # Such numbers are indices where they vary, and otherwise shapes and bounds.
            if name in self.varying:
                return np.where(array < extent, np.fmod(array, half), array)
            return np.where(array == extent, half, array)

        nodes = copy.deepcopy([*self.nodes])
        for attribute in (a for node in nodes for a in node.attribute):
            if attribute.name == "group" and attribute.i == extent:
                attribute.i = half
        return self._replace(nodes=nodes, arrays={n: cut(n, a) for n, a in self.arrays.items()})
