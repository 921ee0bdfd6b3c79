"""Turns TVM's IR into the interpreter's plain data, and back, by its own reflection."""

from collections.abc import Callable
from functools import cache
from typing import Any

import tvm
import tvm_ffi

from fuzz.tvm import dialects
from oracles.interpreter.ir import Functions, Node

# What means nothing to a run.
_LEFT_OUT = ("span", "layout", "derive_func", "buffer_map", "vid", "type_annotation")
# Known by this one field.
_ATOMS = {"Op": "name", "GlobalVar": "name_hint", "ExternFunc": "global_symbol", "Target": "tag"}


class _Mirrored(Node):
    """Reads each field when it is first asked for. Most of a host function never is."""

    def __init__(self, mirror: "Mirror", value: Any) -> None:
        self._mirror, self._value = mirror, value
        self.tag, self._getters = _described(value.__class__)

    def __getattr__(self, name: str) -> Any:
        if name == "fields":
            # A tuple has a field of that very name.
            field: Any = {
                n: self._read(n) if n == name else getattr(self, n) for n in self._getters
            }
        else:
            field = self._read(name) if name in self._getters else super().__getattr__(name)
        vars(self)[name] = field
        return field

    def _read(self, name: str) -> Any:
        field = self._mirror.of(self._getters[name](self._value))
        is_call = name == "args" and self.tag == "Call"
        if is_call and self.op.tag == "Op" and self.op.name.endswith("llvm_pure_intrin"):
            called = tvm.target.codegen.llvm_get_intrinsic_name(field[0].value)
            return Node("StringImm", value=called), *field[1:]
        return field


class Mirror:
    """It keeps every object that it has seen, so TVM copies them before it changes them."""

    def __init__(self) -> None:
        self._nodes: dict[int, Node] = {}
        self._objects: dict[Node, Any] = {}
        self._copies: list[Any] = []

    def functions(self, mod: Any, earlier: Functions) -> Functions:
        """A function that a pass has only copied keeps its earlier node."""
        functions = {str(var.name_hint): function for var, function in mod.functions_items()}
        for name in functions.keys() & earlier.keys():
            if tvm_ffi.structural_equal(functions[name], self._objects[earlier[name]]):
                self._nodes[functions[name].__chandle__()] = earlier[name]
                self._copies.append(functions[name])
        return {name: self.of(function) for name, function in functions.items()}

    def of(self, value: Any) -> Any:
        return _converter(value.__class__)(self, value)

    def _node(self, value: Any) -> Node:
        if (handle := value.__chandle__()) not in self._nodes:
            if isinstance(value, tvm.ir.DictAttrs):
                node = Node("DictAttrs", **self._mapping(value))
            else:
                other = dialects.whole(_described(value.__class__)[0], value)
                node = self._made(other) if other else _Mirrored(self, value)
            self._nodes[handle], self._objects[node] = node, value
        return self._nodes[handle]

    def _made(self, made: dialects.Made) -> Node:
        return Node(made.tag, **self._mapping(made.fields))

    def _mapping(self, value: Any) -> dict[str, Any]:
        return {str(key): self.of(item) for key, item in value.items()}

    def back(self, value: Any) -> Any:
        if isinstance(value, tuple):
            return list(map(self.back, value))
        if isinstance(value, dict):
            return {key: self.back(item) for key, item in value.items()}
        if isinstance(value, Node) and value not in self._objects:
            made = self._objects[value] = self._edited(value)
            self._nodes[made.__chandle__()] = value
        return self._objects[value] if isinstance(value, Node) else value

    def _edited(self, node: Node) -> Any:
        """TVM's own object, with just the fields that the node has had changed."""
        before = self._objects[node.origin]
        key, own = _reflected(before.__class__)
        fields = {name: getter(before) for name, (_, getter) in own.items()}
        for name, (ours, _) in own.items():
            if node.fields.get(ours) is not node.origin.fields.get(ours):
                fields[name] = self.back(node.fields[ours])
        return tvm.ir.make_node(key, **fields)


@cache
def _converter(kind: type) -> Callable[[Mirror, Any], Any]:
    by_base: dict[Any, Callable[[Mirror, Any], Any]] = {
        str: lambda _, text: str(text),
        dialects.Made: Mirror._made,
        tvm_ffi.Tensor: lambda _, tensor: tensor.numpy(),
        (tvm_ffi.Array, tvm_ffi.Shape, list, tuple): lambda m, items: tuple(map(m.of, items)),
        tvm_ffi.Map: Mirror._mapping,
        tvm_ffi.Object: Mirror._node,
        object: lambda _, value: value,
    }
    return next(convert for base, convert in by_base.items() if issubclass(kind, base))


@cache
def _reflected(kind: Any) -> tuple[str, dict[str, tuple[str, Callable[[Any], Any]]]]:
    """Its type key, and for each of TVM's fields our name and a getter."""
    info, fields = kind.__tvm_ffi_type_info__, {}
    key, renamed = info.type_key, dialects.FIELDS
    while info:
        for field in info.fields:
            ours = renamed.get((key.rpartition(".")[2], field.name), renamed.get(("", field.name)))
            fields[field.name] = ours or field.name, field.getter
        info = info.parent_type_info
    return key, fields


@cache
def _described(kind: Any) -> tuple[str, dict[str, Callable[[Any], Any]]]:
    """Our tag for it, and a getter for each of our fields."""
    key, fields = _reflected(kind)
    tag = key.rpartition(".")[2]
    getters = dict(fields.values()) | dialects.adapters(tag, {*fields})
    only, left_out = _ATOMS.get(tag), ("span",) if tag.endswith("Attrs") else _LEFT_OUT
    kept = (name for name in getters if name == (only or name) and name not in left_out)
    return dialects.TAGS.get(tag, tag), {name: getters[name] for name in kept}
