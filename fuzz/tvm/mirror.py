"""Turns TVM's IR into the interpreter's plain data, and back, by its own reflection."""

from collections.abc import Callable
from functools import cache
from typing import Any

import tvm
import tvm_ffi

from oracles.interpreter.ir import Functions, Node

# What means nothing to a run.
_LEFT_OUT = ("span", "layout", "derive_func")
# Known by this one field.
_ATOMS = {"Op": "name", "GlobalVar": "name_hint", "ExternFunc": "global_symbol", "Target": "tag"}


class _Mirrored(Node):
    """Reads each field when it is first asked for. Most of a host function never is."""

    def __init__(self, mirror: "Mirror", value: Any) -> None:
        self._mirror, self._value = mirror, value
        self.type_key, self.tag, self._getters = _described(value.__class__)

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
        is_call = name == "args" and self.type_key == "ir.Call"
        if is_call and self.op.tag == "Op" and self.op.name.endswith("llvm_pure_intrin"):
            called = tvm.target.codegen.llvm_get_intrinsic_name(field[0].value)
            return Node("ir.StringImm", value=called), *field[1:]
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
            node = self._nodes[handle] = (
                Node(_described(value.__class__)[0], **self._mapping(value))
                if isinstance(value, tvm.ir.DictAttrs)
                else _Mirrored(self, value)
            )
            self._objects[node] = value
        return self._nodes[handle]

    def _mapping(self, value: Any) -> dict[str, Any]:
        return {str(key): self.of(item) for key, item in value.items()}

    def back(self, value: Any) -> Any:
        if isinstance(value, tuple):
            return list(map(self.back, value))
        if isinstance(value, dict):
            return {key: self.back(item) for key, item in value.items()}
        if isinstance(value, Node) and value not in self._objects:
            fields = {name: self.back(field) for name, field in value.fields.items()}
            fields |= {} if value.tag.endswith("Attrs") else {"span": None}
            made = self._objects[value] = tvm.ir.make_node(value.type_key, **fields)
            self._nodes[made.__chandle__()] = value
        return self._objects[value] if isinstance(value, Node) else value


@cache
def _converter(kind: type) -> Callable[[Mirror, Any], Any]:
    by_base: dict[Any, Callable[[Mirror, Any], Any]] = {
        str: lambda _, text: str(text),
        tvm_ffi.Tensor: lambda _, tensor: tensor.numpy(),
        (tvm_ffi.Array, tvm_ffi.Shape, list, tuple): lambda m, items: tuple(map(m.of, items)),
        tvm_ffi.Map: Mirror._mapping,
        tvm_ffi.Object: Mirror._node,
        object: lambda _, value: value,
    }
    return next(convert for base, convert in by_base.items() if issubclass(kind, base))


@cache
def _described(kind: Any) -> tuple[str, str, dict[str, Any]]:
    """Its type key, its tag, and a getter for each field."""
    info, fields = kind.__tvm_ffi_type_info__, dict[str, Any]()
    key = info.type_key
    while info:
        fields |= {field.name: field for field in info.fields}
        info = info.parent_type_info
    only = _ATOMS.get(tag := key.rpartition(".")[2])
    left_out = ("span",) if key.endswith("Attrs") else _LEFT_OUT
    kept = (name for name in fields if name == (only or name) and name not in left_out)
    return key, tag, {name: fields[name].getter for name in kept}
