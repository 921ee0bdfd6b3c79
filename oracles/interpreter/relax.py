"""Runs a Relax function, at any point between the importer and the virtual machine's code."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from oracles.interpreter import operators
from oracles.interpreter.ir import Node
from oracles.interpreter.lanes import Lanes
from oracles.interpreter.machine import Machine
from oracles.interpreter.memory import Buffer, Storage, start_of
from oracles.interpreter.statements import Executor, bind_shape, call
from oracles.interpreter.values import Val, parse_type
from oracles.simulator.faults import Unmodelled

# Numbers from TVM's headers: what `match_shape` and `make_shape` do with an extent.
_STORE_TO_HEAP = _LOAD_FROM_HEAP = 1
_NO_EFFECT = ("kill_", "check_", "null_value", "assert_op")
_NO_COMPUTATION = (
    "call_tir",
    "call_tir_inplace",
    "to_vdevice",
    "make_closure",
    "invoke_closure",
    "invoke_pure_closure",
    "layout_transform",
    "TVMTensorCreateView",
)
# Sees each PrimFunc with its arguments, and each call of an operator with its variables' values.
Observer = Callable[[Node, Any], None]


class Shape(tuple[int, ...]):
    pass


class Closure(NamedTuple):
    function: Node
    # The variables around a local function, or the last arguments of a lifted one.
    variables: dict[Node, Any]
    captured: tuple[Any, ...] = ()


class RelaxFunction(Executor):
    """Has a method for each operator and builtin that is no computation, named after it."""

    def __init__(self, machine: Machine, name: str, observer: Observer | None = None) -> None:
        super().__init__(machine, name)
        self.observer = observer

    def result(self, closure: Closure, arguments: Sequence[Any]) -> Any:
        function, lanes = closure.function, Lanes()
        self.machine.spend(1)
        lanes.variables |= closure.variables
        for parameter, argument in zip(
            function.params, (*arguments, *closure.captured), strict=True
        ):
            self._define(parameter, argument, lanes)
        return self.value(function.body, lanes)

    def Function(self, node: Node, lanes: Lanes) -> Closure:
        return Closure(node, lanes.variables)

    def _define(self, variable: Node, value: Any, lanes: Lanes) -> None:
        lanes.variables[variable], ty = value, variable.ty
        if ty.tag == "TensorType" and ty.shape is not None and ty.shape.tag == "ShapeExpr":
            bind_shape(ty.shape.values, value.shape, lanes)
        elif ty.tag == "ShapeType" and ty.values:
            bind_shape(ty.values, value, lanes)

    def DataflowVar(self, node: Node, lanes: Lanes) -> Any:
        return lanes[node]

    def SeqExpr(self, node: Node, lanes: Lanes) -> Any:
        for binding in (each for block in node.blocks for each in block.bindings):
            self._define(binding.var, self.value(binding.value, lanes), lanes)
        return self.value(node.body, lanes)

    def GenericConst(self, node: Node, lanes: Lanes) -> Any:
        is_tensor = isinstance(node.value, np.ndarray)
        return Buffer.of(node.value, on_device=True) if is_tensor else node.value

    def ShapeExpr(self, node: Node, lanes: Lanes) -> Shape:
        return Shape(self.numbers(node.values, lanes))

    def Tuple(self, node: Node, lanes: Lanes) -> tuple[Any, ...]:
        return tuple(self._values(node.fields["fields"], lanes))

    def TupleGetItem(self, node: Node, lanes: Lanes) -> Any:
        whole = self.value(node.tuple_value, lanes)
        if node.index >= len(whole):
            raise Unmodelled("a result that the operator's row does not give")
        return whole[node.index]

    def If(self, node: Node, lanes: Lanes) -> Any:
        is_true = _plain(self.value(node.cond, lanes))
        return self.value(node.true_branch if is_true else node.false_branch, lanes)

    def GlobalVar(self, node: Node, lanes: Lanes) -> str:
        return str(node.name_hint)

    def ExternFunc(self, node: Node, lanes: Lanes) -> str:
        return str(node.global_symbol)

    def Call(self, node: Node, lanes: Lanes) -> Any:
        name = node.op.name if node.op.tag == "Op" else self.value(node.op, lanes)
        if isinstance(name, Closure):
            return self.result(name, self._values(node.args, lanes))
        if name.startswith(("tirx.", "prim.")):
            return super().Call(node, lanes)
        if name in ("relax.call_builtin_with_ctx", "relax.call_pure_packed"):
            name, arguments = self.value(node.args[0], lanes), self._values(node.args[1:], lanes)
        else:
            arguments = self._values(node.args, lanes)
        last = name.rpartition(".")[2]
        if name in self.machine.functions:
            return self.called(name, arguments)
        if last.startswith(_NO_EFFECT):
            return ()
        is_builtin = name.startswith(("vm.", "relax.vm.", "relax.memory.", "relax.builtin."))
        if (is_builtin or last in _NO_COMPUTATION) and hasattr(self, f"on_{last}"):
            return getattr(self, f"on_{last}")(node, arguments, lanes)
        return self._operator(name, node, arguments, lanes)

    def called(self, name: str, arguments: Sequence[Any]) -> Any:
        if self.machine.functions[name].tag != "PrimFunc":
            closure = Closure(self.machine.functions[name], {})
            return RelaxFunction(self.machine, name, self.observer).result(closure, arguments)
        if self.observer:
            self.observer(self.machine.functions[name], arguments)
        return call(self.machine, name, arguments)

    def _operator(self, name: str, node: Node, arguments: Sequence[Any], lanes: Lanes) -> Any:
        if self.observer:
            variables = (each for each in node.walk() if each.tag in ("Var", "DataflowVar"))
            self.observer(node, {v: lanes[v] for v in variables if v.ty.tag != "PrimType"})
        attrs = {key: _attribute(v) for key, v in node.attrs.fields.items()} if node.attrs else {}
        plain = [_plain(argument) for argument in arguments]
        results = operators.apply(name, plain, attrs, self.machine.semantics.arithmetic)
        if node.ty.tag == "ShapeType":
            return Shape(results)
        given = (a for a in (*plain, *attrs.values()) if isinstance(a, float | np.ndarray))
        constants = [float(a) for a in given if np.ndim(a) == 0]
        tensors = tuple(
            Buffer.of(self.machine.semantics.result(np.asarray(array), constants), on_device=True)
            for array in (results if isinstance(results, tuple) else [results])
        )
        self.machine.floats.update(each.type.name for each in tensors)
        operands = (each for each in arguments if isinstance(each, Buffer))
        self.machine.note_work(sum(math.prod(each.shape) for each in (*operands, *tensors)))
        return tensors if node.ty.tag == "TupleType" else tensors[0]

    def on_call_tir(self, node: Node, arguments: Sequence[Any], lanes: Lanes) -> Any:
        name, inputs, *symbols = arguments
        [declared] = node.ty_args
        types = declared.fields["fields"] if declared.tag == "TupleType" else [declared]
        is_on_device = all(
            each.pointer.storage.on_device for each in inputs if isinstance(each, Buffer)
        )
        outputs = [
            self._tensor(self.value(t.shape, lanes), t.dtype.dtype, is_on_device) for t in types
        ]
        self.called(name, [*inputs, *outputs, *(Val.of(n) for shape in symbols for n in shape)])
        return tuple(outputs) if declared.tag == "TupleType" else outputs[0]

    def on_call_tir_inplace(self, node: Node, arguments: Sequence[Any], lanes: Lanes) -> Any:
        (name, inputs), places = arguments, [*map(_attribute, node.attrs.inplace_indices)]
        if min(places) < 0:
            raise Unmodelled("an in-place call that also allocates")
        self.called(name, inputs)
        return tuple(inputs[n] for n in places) if places[1:] else inputs[places[0]]

    def on_make_closure(self, node: Node, arguments: Sequence[Any], lanes: Lanes) -> Closure:
        name, *captured = arguments
        is_lowered = node.op.tag != "Op"
        return Closure(
            self.machine.functions[name], {}, (*(captured if is_lowered else captured[0]),)
        )

    def on_invoke_closure(self, node: Node, arguments: Sequence[Any], lanes: Lanes) -> Any:
        is_lowered = node.op.name == "relax.call_builtin_with_ctx"
        closure, *given = arguments[0] if is_lowered else (arguments[0], *arguments[1])
        return self.result(closure, given)

    on_invoke_pure_closure = on_invoke_closure

    def on_get_cached_alloc(self, node: Node, arguments: Sequence[Any], lanes: Lanes) -> Any:
        return self.called(arguments[0][0], ())

    def on_run_or_capture(self, node: Node, arguments: Sequence[Any], lanes: Lanes) -> Any:
        """A CUDA graph means what its function does."""
        name, given, *_ = arguments[0]
        return self.called(name, given)

    def on_layout_transform(self, node: Node, arguments: Sequence[Any], lanes: Lanes) -> Buffer:
        array, mapping = _plain(arguments[0]), node.attrs.index_map
        places = np.indices(array.shape).reshape(array.ndim, -1)
        lanes.variables |= zip(mapping.initial_indices, map(Val.of, places), strict=True)
        moved = [each.array[:, 0] for each in self._values(mapping.final_indices, lanes)]
        result = np.zeros([each.max() + 1 for each in moved], array.dtype)
        if result.size != array.size:
            raise Unmodelled("a layout with padding")
        result[tuple(moved)] = array.ravel()
        return Buffer.of(result, on_device=True)

    def on_view(self, node: Node, arguments: Sequence[Any], lanes: Lanes) -> Buffer:
        if any(each != () for each in arguments[2:]):
            raise Unmodelled("a view with an offset or another dtype")
        return self.on_reshape(node, arguments, lanes)

    def on_TVMTensorCreateView(self, node: Node, arguments: Sequence[Any], lanes: Lanes) -> Buffer:
        source, shape, dtype, offset = arguments
        pointer = source.pointer.moved(8 * offset.number())
        return self._fitted(Buffer(pointer, parse_type(str(dtype)), tuple(shape)))

    def on_stop_lift_params(self, node: Node, arguments: Sequence[Any], lanes: Lanes) -> Any:
        return arguments[0]

    on_ensure_zero_offset = on_stop_lift_params

    def _tensor(self, shape: Sequence[int], dtype: str, on_device: bool) -> Buffer:
        if min(shape, default=0) < 0:
            self.fault("memory", "impossible allocation", f"the shape {list(shape)}")
        return Buffer.new(tuple(max(n, 0) for n in shape), dtype, on_device=on_device)

    def on_alloc_storage(self, node: Node, arguments: Sequence[Any], lanes: Lanes) -> Storage:
        size, device, *rest = arguments
        dtype = rest[1] if node.op.name.startswith("relax.memory.") else rest[0]
        return self._tensor(size, dtype, device.number() == 0).pointer.storage

    def on_alloc_tensor(self, node: Node, arguments: Sequence[Any], lanes: Lanes) -> Buffer:
        if not isinstance(arguments[0], Storage):
            return self._tensor(arguments[0], arguments[1], arguments[2].number() == 0)
        storage, offset, shape, dtype, *_ = arguments
        tensor = Buffer(start_of(storage).moved(8 * offset.number()), parse_type(dtype), shape)
        return self._fitted(tensor)

    def on_reshape(self, node: Node, arguments: Sequence[Any], lanes: Lanes) -> Buffer:
        return self._fitted(replace(arguments[0], shape=tuple(arguments[1])))

    def _fitted(self, tensor: Buffer) -> Buffer:
        end = tensor.pointer.bits.item() + int(np.prod(tensor.shape)) * tensor.type.bits
        if end <= tensor.pointer.storage.bits and min(tensor.shape, default=0) >= 0:
            return tensor
        self.fault("memory", "impossible allocation", f"the shape {list(tensor.shape)}")
        return self._tensor(tensor.shape, tensor.type.name, True)

    def on_to_device(self, node: Node, arguments: Sequence[Any], lanes: Lanes) -> Buffer:
        """Which device it is on is left open, so that the host may follow it."""
        return Buffer.of(arguments[0].contents()[0])

    on_to_vdevice = on_to_device

    def on_alloc_shape_heap(self, node: Node, arguments: Sequence[Any], lanes: Lanes) -> Buffer:
        return Buffer.of(np.zeros(arguments[0][0].number(), "int64"))

    def on_match_shape(self, node: Node, arguments: Sequence[Any], lanes: Lanes) -> None:
        value, heap, count, *codes = arguments
        for n, extent in enumerate(value.shape if isinstance(value, Buffer) else value):
            if n < count.number() and codes[2 * n].number() == _STORE_TO_HEAP:
                heap.pointer.storage.write(64 * codes[2 * n + 1].array, Val.of(extent), heap.type)

    def on_make_shape(self, node: Node, arguments: Sequence[Any], lanes: Lanes) -> Shape:
        heap, _, *codes = arguments
        pairs = zip(*(map(Val.number, codes[n::2]) for n in (0, 1)), strict=True)
        return Shape(int(heap.contents()[0][n]) if c == _LOAD_FROM_HEAP else n for c, n in pairs)

    def on_make_prim_value(self, node: Node, arguments: Sequence[Any], lanes: Lanes) -> Val:
        return Val.of(self.on_make_shape(node, [arguments[0], None, *arguments[1:]], lanes))

    def on_shape_of(self, node: Node, arguments: Sequence[Any], lanes: Lanes) -> Shape:
        return Shape(arguments[0].shape)

    def on_tensor_to_shape(self, node: Node, arguments: Sequence[Any], lanes: Lanes) -> Shape:
        return Shape(_plain(arguments[0]).tolist())


def _plain(value: Any) -> Any:
    if isinstance(value, Buffer):
        array, undefined = value.contents()
        if undefined.any():
            raise Unmodelled("an operator on memory that nothing wrote")
        return array
    if isinstance(value, Val):
        return value.array[0, 0]
    return tuple(map(_plain, value)) if isinstance(value, tuple) else value


def _attribute(value: Any) -> Any:
    if isinstance(value, Node):
        return value.dtype if value.tag == "PrimType" else value.value
    return tuple(map(_attribute, value)) if isinstance(value, tuple) else value
