"""Writes an `ExportedProgram` down as plain data. It is for a sandbox alone."""

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import sympy
import torch

from generators import dtypes
from generators.inputs import MAX_ELEMENTS, Input
from generators.programs.pytorch.graph import Step
from generators.programs.pytorch.model import ExportedModel, Type

_PLAIN = (bool, int, float, str, type(None), torch.dtype, torch.layout, torch.memory_format)
_MODULES = {"_operator": "operator", "math": "math", "torch": "torch"}


class OutOfScope(Exception):
    """A valid program that holds what we cannot feed, compare or write down."""


class Trace:
    def __init__(self, program: Any) -> None:
        self.program = program
        nodes = program.graph.find_nodes(op="placeholder")
        specs = dict(zip(nodes, program.graph_signature.input_specs, strict=True))
        arguments = (node for node in nodes if specs[node].kind.name == "USER_INPUT")
        self.inputs = [*filter(_gives_a_tensor, arguments)]
        state = program.constants | program.state_dict
        weights = ((n, state[specs[n].target]) for n in nodes if _is_weight(n, specs[n]))
        self._weights = dict(sorted(weights, key=lambda pair: pair[1].numel()))
        self._names = {node: f"x{n}" for n, node in enumerate([*self.inputs, *self._weights])}
        free = (s for each in self._extents() for s in sorted(each.free_symbols, key=str))
        # Our name for each of the inputs' symbols, and then for each expression of them.
        self.roots = {symbol: f"n{n}" for n, symbol in enumerate(dict.fromkeys(free))}
        self.symbols = dict(self.roots)
        self.types = {name: self._type(node.meta["val"]) for node, name in self._names.items()}
        self._steps: dict[Any, Step] = {}
        for node in program.graph.nodes:
            if node.op != "output" and node not in self._names:
                self._add(node)

    def model(self, folder: str, path: str = "") -> ExportedModel:
        specs, [results] = (
            self.program.graph_signature.output_specs,
            self.program.graph.output_node().args,
        )
        given = (r for r, spec in zip(results, specs, strict=True) if "MUTA" not in spec.kind.name)
        outputs = [each for each in given if isinstance(each, torch.fx.Node)]
        for node in (*self.inputs, *self._weights, *filter(_gives_a_tensor, outputs)):
            if (dtype := self.types[self._names[node]].dtype) not in dtypes.KNOWN:
                raise OutOfScope(f'"{node.name}" holds {dtype}, which tvm-fuzz does not compare')
        return ExportedModel(
            steps=tuple(self._steps.values()),
            outputs=tuple(self._names[node] for node in outputs),
            traced_at=self.completed({n: max(size, 2) for n, size in self.examples().items()}),
            path=path,
            folder=folder,
            weights=tuple(
                Input.kept_in(folder, self._names[node], as_array(tensor), constant=True)
                for node, tensor in self._weights.items()
            ),
            types=self.types,
            origins=tuple((node.name, _module_of(node)) for node in self._steps),
        )

    def examples(self) -> dict[str, int]:
        """The sizes at which it was exported."""
        shapes = (node.meta["val"].shape for node in self.inputs)
        return self.solved([[_example(n) or 2 for n in shape] for shape in shapes])

    def solved(self, shapes: Sequence[Sequence[int]]) -> dict[str, int]:
        """The size of each root, by the first axis of the inputs that tells it."""
        pairs = zip(self._extents(), (n for shape in shapes for n in shape), strict=True)
        sizes: dict[Any, int] = {}
        for extent, size in sorted(pairs, key=lambda pair: sympy.count_ops(pair[0])):
            if len(unknown := (rest := extent.subs(sizes)).free_symbols) == 1:
                plain = sympy.Dummy()
                found = sympy.solve(rest.subs(min(unknown), plain) - size, plain)
                sizes[min(unknown)] = int(found[0]) if found else size
        return {name: sizes.get(symbol, 2) for symbol, name in self.roots.items()}

    def completed(self, roots: Mapping[str, int]) -> dict[str, int]:
        sizes = {symbol: sympy.Integer(roots[name]) for symbol, name in self.roots.items()}
        return {name: int(extent.xreplace(sizes)) for extent, name in self.symbols.items()}

    def _extents(self) -> list[Any]:
        return [_expression(n) for node in self.inputs for n in node.meta["val"].shape]

    def _type(self, tensor: Any) -> Type:
        def named(extent: Any) -> int | str | None:
            if extent.is_number:
                return int(extent)
            is_known = extent.free_symbols <= self.roots.keys()
            return self.symbols.setdefault(extent, f"m{len(self.symbols)}") if is_known else None

        if not isinstance(tensor, torch.Tensor):
            return Type(type(tensor).__name__, ())
        shape = tuple(named(_expression(n)) for n in tensor.shape)
        return Type(str(tensor.dtype).removeprefix("torch."), shape)

    def _add(self, node: Any) -> None:
        value, operands = node.meta.get("val"), list[str]()

        def slot(operand: Any) -> str:
            operands.append(self._names[operand])
            return f"{{{len(operands) - 1}}}"

        if node.op == "get_attr" or (node.op == "placeholder" and not node.users):
            return
        call = _literal(_example(value), slot) if node.op == "placeholder" else _call(node, slot)
        results = self._results(node)
        names = tuple(self._names[each] if each and each.users else "" for each in results)
        values = {n: each.meta.get("val") for n, each in zip(names, results, strict=True) if n}
        is_aside = not any(isinstance(each, torch.Tensor) for each in values.values())
        self.types |= {name: self._type(each) for name, each in values.items() if not is_aside}
        call += "[0]" * (isinstance(value, list | tuple) and len(value) == 1)
        self._steps[node] = Step(
            call=call, operands=tuple(operands), results=names, is_aside=is_aside
        )

    def _results(self, node: Any) -> list[Any]:
        """An operator with several is one step, with the nodes that pick them."""
        if not isinstance(value := node.meta.get("val"), list | tuple):
            self._names[node] = f"v_{node.name}"
            return [node]
        picks = {each: each.args[1] for each in node.users if each.target is operator.getitem}
        self._names |= {each: f"v_{node.name}__{n}" for each, n in picks.items()}
        used = {n: each for each, n in picks.items() if each.users}
        return [*map(used.get, range(len(value)))]


def as_array(tensor: Any) -> np.ndarray:
    if tensor.numel() > MAX_ELEMENTS or tensor.is_meta:
        raise OutOfScope(f"a tensor has no data, or over {MAX_ELEMENTS} elements")
    dense = tensor.detach().to_dense().cpu().contiguous()
    bits = dense.view(getattr(torch, f"int{8 * dense.itemsize}")).numpy()
    return np.asarray(bits.view(dtypes.numpy_dtype(str(dense.dtype).removeprefix("torch."))))


def _gives_a_tensor(node: Any) -> bool:
    return isinstance(node.meta.get("val"), torch.Tensor)


def _is_weight(node: Any, spec: Any) -> bool:
    return bool(node.users and spec.kind.name in ("PARAMETER", "BUFFER", "CONSTANT_TENSOR"))


def _expression(extent: Any) -> Any:
    return sympy.Integer(extent) if isinstance(extent, int) else extent.node.expr


def _example(value: Any) -> Any:
    return value.node.hint if isinstance(value, torch.SymInt) else value


def _module_of(node: Any) -> str:
    stack = (node.meta.get("nn_module_stack") or {}).values()
    return next((path for path, _ in reversed(stack)), "")


def _call(node: Any, name_of: Callable[[Any], str]) -> str:
    arguments = [_literal(each, name_of) for each in node.args]
    arguments += [f"{key}={_literal(each, name_of)}" for key, each in node.kwargs.items()]
    return f"{_literal(node.target, name_of)}({', '.join(arguments)})"


def _literal(value: Any, name_of: Callable[[Any], str]) -> str:
    """Python for it, as a template for `str.format`."""
    if isinstance(value, torch.fx.Node):
        is_branch = value.op == "get_attr"
        return (
            _branch(getattr(value.graph.owning_module, value.target))
            if is_branch
            else name_of(value)
        )
    if isinstance(value, list | tuple):
        items = ", ".join(_literal(each, name_of) for each in value)
        return f"[{items}]" if isinstance(value, list) else f"({items}{',' * (len(value) == 1)})"
    if isinstance(value, float) and not math.isfinite(value):
        return f"float('{value}')"
    if isinstance(value, _PLAIN):
        return repr(value).replace("{", "{{").replace("}", "}}")
    if isinstance(value, torch.device):
        return "torch.device('cpu')"
    if isinstance(value, torch._ops.OpOverload):
        return f"{'torch.ops.' * (value.namespace != 'aten')}{value}"
    if isinstance(value, torch._ops.HigherOrderOperator):
        return f"torch.ops.higher_order.{value.name()}"
    if callable(value) and value.__module__ in _MODULES:
        return f"{_MODULES[value.__module__]}.{value.__name__}"
    raise OutOfScope(f"its graph holds a {type(value).__name__}, which tvm-fuzz cannot write down")


def _branch(module: Any) -> str:
    """A subgraph, such as one side of `cond`, as one expression."""

    def name_of(node: Any) -> str:
        return f"b_{node.name}"

    graph = module.graph
    calls = (node for node in graph.nodes if node.op == "call_function")
    items = [f"{name_of(node)} := {_call(node, name_of)}" for node in calls]
    items.append(_literal(graph.output_node().args[0], name_of))
    parameters = ", ".join(map(name_of, graph.find_nodes(op="placeholder")))
    return f"lambda {parameters}: [{', '.join(items)}][-1]"
