"""Shrinks a PrimFunc. Its edits leave every index alone, so what its blocks declare stays true."""

from collections.abc import Callable, Iterator

from oracles.interpreter.ir import Node

# Applications of the one pass, each of a few milliseconds.
_BUDGET = 150
# The interpreter takes longer on a larger kernel, so that gets fewer.
_ELEMENTS_IN_ALL = 2**19
_OPERANDS = ("a", "b", "true_value", "false_value")


def reduced(function: Node, is_broken: Callable[[Node], bool], elements: int) -> Node:
    """`elements` are those of its arguments."""
    tries, position, budget = 0, 0, min(_BUDGET, _ELEMENTS_IN_ALL // max(elements, 1))
    while tries < budget and (edits := list(_edits(function))[position:]):
        tries += 1
        if is_broken(candidate := function.replacing(*edits[0])):
            function = candidate
        else:
            position += 1
    return function


def _edits(function: Node) -> Iterator[tuple[Node, Node]]:
    """From coarse to fine: statements, then the values that they store."""
    nodes = list(function.body.walk())
    for node in nodes:
        for n, statement in enumerate(node.seq if node.tag == "SeqStmt" else ()):
            # What follows a definition needs it.
            if statement.tag not in ("Bind", "AllocBuffer", "DeclBuffer"):
                rest = node.seq[:n] + node.seq[n + 1 :]
                yield node, node.but(seq=rest) if rest[1:] else rest[0]
    for node in nodes:
        if node.tag == "BufferStore":
            value = node.value
            operands = [*map(value.fields.get, _OPERANDS), *value.fields.get("args", ())]
            for operand in filter(None, operands):
                if operand.ty.fields.get("dtype") == value.ty.dtype:
                    yield node, node.but(value=operand)
