"""TVM's IR as plain data. `fuzz/tvm/mirror.py` makes it from the real thing, and back."""

from collections.abc import Iterator
from typing import Any

from oracles.simulator.faults import Unmodelled


class Node:
    """Has the fields of the TVM object that it mirrors. Two variables differ by identity."""

    def __init__(self, tag: str, /, **fields: Any) -> None:
        self.tag = tag
        self.fields: dict[str, Any]
        vars(self).update(fields, fields=fields)

    def __getattr__(self, name: str) -> Any:
        raise NotMirrored(f"a {self.tag} with no `{name}`")

    def __deepcopy__(self, memo: object) -> "Node":
        return self

    @property
    def origin(self) -> "Node":
        """The node that it is an edit of, or else itself."""
        origin: Node = vars(self).get("_origin", self)
        return origin

    def but(self, **changes: Any) -> "Node":
        edited = Node(self.tag, **self.fields | changes)
        vars(edited)["_origin"] = self.origin
        return edited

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
    """This TVM has a form of the node that `fuzz/tvm/dialects.py` does not translate."""


# The functions of a module, by name.
Functions = dict[str, Node]


def _flat(value: Any) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else (value,)
