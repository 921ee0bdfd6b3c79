"""Turns TVM's IR into the interpreter's plain data, and back, by its own reflection."""

from functools import cache
from typing import Any

import tvm
import tvm_ffi

from oracles.interpreter.ir import Functions, Node

# What means nothing to a run.
_LEFT_OUT = ("span", "layout", "derive_func")
# Known by this one field.
_ATOMS = {"Op": "name", "GlobalVar": "name_hint", "ExternFunc": "global_symbol", "Target": "tag"}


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
        if isinstance(value, str):
            return str(value)
        if isinstance(value, tvm_ffi.Tensor):
            return value.numpy()
        if isinstance(value, tvm_ffi.Array | tvm_ffi.Shape | list | tuple):
            return tuple(map(self.of, value))
        if not isinstance(value, tvm_ffi.Object):
            return value
        if isinstance(value, tvm_ffi.Map):
            return {str(key): self.of(item) for key, item in value.items()}
        if (handle := value.__chandle__()) not in self._nodes:
            node = self._nodes[handle] = self._mirrored(value)
            self._objects[node] = value
        return self._nodes[handle]

    def _mirrored(self, value: Any) -> Node:
        key, names = _described(value.__class__)
        if isinstance(value, tvm.ir.DictAttrs):
            return Node(key, **{str(name): self.of(item) for name, item in value.items()})
        fields = {name: self.of(field.getter(value)) for name, field in names.items()}
        if key == "ir.Call" and fields["op"].fields.get("name", "").endswith("llvm_pure_intrin"):
            number, *rest = fields["args"]
            name = tvm.target.codegen.llvm_get_intrinsic_name(number.value)
            fields["args"] = Node("ir.StringImm", value=name), *rest
        return Node(key, **fields)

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
def _described(kind: Any) -> tuple[str, dict[str, Any]]:
    info, fields = kind.__tvm_ffi_type_info__, dict[str, Any]()
    key = info.type_key
    while info:
        fields |= {field.name: field for field in info.fields}
        info = info.parent_type_info
    only = _ATOMS.get(key.rpartition(".")[2])
    left_out = ("span",) if key.endswith("Attrs") else _LEFT_OUT
    return key, {n: f for n, f in fields.items() if n == (only or n) and n not in left_out}
