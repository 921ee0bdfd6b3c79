"""Simpler candidates for a graph of Relax operators."""

import itertools
from collections.abc import Iterator

from pydantic import JsonValue

from generators import dtypes
from generators.case import Case, Shrinkers
from generators.inputs import Input
from generators.ops import OPS
from generators.programs.graph.nodes import Dataflow, Node
from generators.shrinkers import builds, is_defined, tensors
from generators.shrinkers.dataflow import Wiring, smaller_parts
from generators.shrinkers.order import PLAIN_OPERATORS


def _with_nodes(case: Case[Dataflow], nodes: list[Node], outputs: tuple[str, ...]) -> Case:
    used = {name for node in nodes for name in node.operands}.union(outputs)
    inputs = tuple(tensor for tensor in case.inputs if tensor.name in used)
    return case.but(program=case.program.but(nodes=nodes, outputs=outputs), inputs=inputs)


def keep_a_part(case: Case[Dataflow]) -> Iterator[Case]:
    graph, values = case.program, case.program.values_on(case.inputs)
    given = {tensor.name: tensor for tensor in case.inputs}
    symbols = {
        extent: symbol
        for tensor in case.inputs
        for extent, symbol in zip(tensor.shape, tensor.symbols, strict=False)
        if symbol
    }

    def as_input(name: str) -> Input:
        array = values[name].array.astype(dtypes.numpy_dtype(values[name].dtype))
        named = tuple(map(symbols.get, array.shape))
        return Input.of(name, array, symbols=named if any(named) else ())

    wiring = [Wiring(node.operands, node.results) for node in graph.nodes]
    for part in smaller_parts(wiring, graph.outputs):
        yield case.but(
            program=graph.but(nodes=[graph.nodes[n] for n in part.nodes], outputs=part.outputs),
            inputs=tuple(given.get(name) or as_input(name) for name in part.inputs),
        )


def bypass_a_node(case: Case[Dataflow]) -> Iterator[Case]:
    graph = case.program
    for dropped in graph.nodes if len(graph.nodes) > 1 else ():
        for operand in dict.fromkeys(dropped.operands):
            swap = dict.fromkeys(dropped.results, operand)
            nodes = [
                node.but(operands=tuple(swap.get(name, name) for name in node.operands))
                for node in graph.nodes
                if node is not dropped
            ]
            outputs = tuple(dict.fromkeys(swap.get(name, name) for name in graph.outputs))
            yield _with_nodes(case, nodes, outputs)


def use_a_plain_operator(case: Case[Dataflow]) -> Iterator[Case]:
    """An operator that stays is one that the failure needs."""
    graph = case.program
    for n, node in enumerate(graph.nodes):
        outputs = tuple(name for name in graph.outputs if name not in node.results[1:])
        for op in itertools.takewhile(node.op.__ne__, PLAIN_OPERATORS):
            if (count := len(OPS[op].operands)) <= len(node.operands):
                operands, results = node.operands[:count], node.results[:1]
                attrs = {"axis": [-1], "keepdims": False} if op == "sum" else {}
                plain = Node(op=op, operands=operands, results=results, attrs=attrs)
                yield _with_nodes(case, [*graph.nodes[:n], plain, *graph.nodes[n + 1 :]], outputs)


def _plainer(value: JsonValue) -> Iterator[JsonValue]:
    if isinstance(value, bool):
        yield from [False] * value
    elif isinstance(value, int | float):
        plain = (type(value)(0), type(value)(1))
        yield from plain[: plain.index(value)] if value in plain else plain
    elif isinstance(value, list):
        for n, item in enumerate(value):
            yield [*value[:n], *value[n + 1 :]]
            yield from ([*value[:n], plainer, *value[n + 1 :]] for plainer in _plainer(item))


def _one_fewer(names: tuple[str, ...]) -> list[tuple[str, ...]]:
    return [names[:n] + names[n + 1 :] for n in range(len(names))]


def simplify_nodes(case: Case[Dataflow]) -> Iterator[Case]:
    graph = case.program
    for n, node in enumerate(graph.nodes):
        plainer = [
            node.but(attrs=node.attrs | {key: value})
            for key in node.attrs
            for value in _plainer(node.attrs[key])
        ]
        plainer += [node.but(operands=fewer) for fewer in _one_fewer(node.operands)]
        plainer += [node.but(parameter_steps=fewer) for fewer in _one_fewer(node.parameter_steps)]
        for edited in plainer:
            yield _with_nodes(
                case, [*graph.nodes[:n], edited, *graph.nodes[n + 1 :]], graph.outputs
            )


SHRINKERS = Shrinkers(
    (keep_a_part, bypass_a_node, *builds.OPTIONS, use_a_plain_operator, *tensors.STRUCTURE),
    (*tensors.TYPES, simplify_nodes, *tensors.DATA),
    is_defined,
)
