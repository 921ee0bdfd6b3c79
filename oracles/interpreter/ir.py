"""TVM's IR as plain data. `fuzz/tvm/mirror.py` makes it from the real thing, and back."""

from collections.abc import Iterator
from typing import Any

from oracles.simulator.faults import Unmodelled


class Node:
    """Has the fields of the TVM object that it mirrors. Two variables differ by identity."""

    def __init__(self, type_key: str, **fields: Any) -> None:
        self.type_key, self.tag = type_key, type_key.rpartition(".")[2]
        self.fields: dict[str, Any]
        vars(self).update(fields, fields=fields)

    def __getattr__(self, name: str) -> Any:
        raise NotMirrored(f"a {self.tag} with no `{name}`")

    def __deepcopy__(self, memo: object) -> "Node":
        return self

    def but(self, **changes: Any) -> "Node":
        return Node(self.type_key, **self.fields | changes)

    def children(self) -> Iterator["Node"]:
        for name, value in self.fields.items():
            if name != "ty":
                yield from (v for v in _flat(value) if isinstance(v, Node))

    def walk(self) -> Iterator["Node"]:
        """Itself and all below it, each once, parents first."""
        seen, stack = set(), [self]
        while stack:
            if (node := stack.pop()) not in seen:
                seen.add(node)
                yield node
                stack += reversed([*node.children()])

    def replacing(self, old: "Node", new: "Node") -> "Node":
        done = {old: new}

        def edit(value: Any) -> Any:
            if isinstance(value, tuple):
                items = tuple(map(edit, value))
                return value if all(a is b for a, b in zip(items, value, strict=True)) else items
            if isinstance(value, Node) and value not in done:
                fields = {name: edit(field) for name, field in value.fields.items()}
                is_same = all(fields[name] is field for name, field in value.fields.items())
                done[value] = value if is_same else value.but(**fields)
            return done[value] if isinstance(value, Node) else value

        edited: Node = edit(self)
        return edited


class NotMirrored(Unmodelled, AttributeError):
    """This release of TVM has another form of the node than the interpreter knows."""


# The functions of a module, by name.
Functions = dict[str, Node]


def _flat(value: Any) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else (value,)
