"""TIR expressions, and the loads and stores that they and statements make."""

import operator
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from oracles.interpreter.ir import Node
from oracles.interpreter.lanes import Lanes
from oracles.interpreter.machine import BARRIERS_PLACED, REDUCTIONS_LOWERED, Machine
from oracles.interpreter.memory import Buffer
from oracles.interpreter.values import (
    BINARY,
    DIVISIONS,
    SUM,
    Type,
    Val,
    applied,
    convert,
    either,
    parse_type,
    undefined_at,
)
from oracles.simulator.faults import Kind, Unmodelled

# Equal integers are one value, so that equal indices are seen to be.
_whole = lru_cache(1024)(Val.of)


def type_of(expression: Node) -> Type:
    return parse_type(expression.ty.dtype)


class Returned(Exception):
    """The function has ended."""


class Evaluator:
    """Has a method for each kind of node, named after it."""

    def __init__(self, machine: Machine, function: str) -> None:
        self.machine, self.function = machine, function
        self._constants: dict[Node, Val] = {}
        # Each node's last operands and result. Much of a loop's body is the same at every turn.
        self._results: dict[Node, tuple[Val, Val, Val]] = {}
        self._places: dict[Node, tuple[tuple[Any, ...], np.ndarray]] = {}
        self.reduced_by_threads: set[Node] = set()
        # The additions that gather a reduction's terms.
        self.sums: set[Node] = set()

    def value(self, node: Node, lanes: Lanes) -> Any:
        if node.tag in BINARY:
            return self.binary(node, lanes)
        if (method := getattr(self, node.tag, None)) is None:
            raise Unmodelled(f"the node {node.tag}")
        return method(node, lanes)

    def numbers(self, nodes: Sequence[Node], lanes: Lanes) -> tuple[int, ...]:
        """The greatest over the lanes, as for the shape of an allocation."""
        return tuple(int(self.value(node, lanes).array.max()) for node in nodes)

    def fault(self, kind: Kind, what: str, detail: str = "") -> None:
        self.machine.fault(kind, what, self.function, detail)
        if kind == "launch":
            # The process would die here, and work that is left to the host is slow to interpret.
            raise Returned

    def decided(self, node: Node, lanes: Lanes, what: str = "a branch") -> np.ndarray:
        value: Val = self.value(node, lanes)
        if value.undefined is not None and value.undefined.any():
            self.fault("memory", f"uninitialised data decides {what}")
        return value.array

    def binary(self, node: Node, lanes: Lanes) -> Val:
        a, b = self.value(node.a, lanes), self.value(node.b, lanes)
        return self._as_before(node, a, b) or self._keep(
            node, a, b, self._computed(node, a, b, lanes)
        )

    def _as_before(self, node: Node, a: Val, b: Val) -> Val | None:
        last = self._results.get(node)
        return last[2] if last and last[0] is a and last[1] is b else None

    def _keep(self, node: Node, a: Val, b: Val, result: Val) -> Val:
        self._results[node] = a, b, result
        return result

    def _computed(self, node: Node, a: Val, b: Val, lanes: Lanes) -> Val:
        declared = type_of(node.a)
        numpy = declared.numpy
        if node.tag in DIVISIONS and numpy.kind in "iu" and not b.array.all():
            if lanes.launch is None and self.function in self.machine.scheduled:
                self.fault("launch", "the host divides by zero")
            b = Val(b.array, b.array == 0)
        semantics, name = self.machine.semantics, SUM if node in self.sums else node.tag
        operation = semantics.function(name, declared, BINARY[node.tag])
        result = applied(
            lambda x, y: operation(x.astype(numpy, copy=False), y.astype(numpy, copy=False)), a, b
        )
        return undefined_at(result, semantics.undefined(node.tag, declared, a.array, b.array))

    def Var(self, node: Node, lanes: Lanes) -> Any:
        return lanes[node]

    def IntImm(self, node: Node, lanes: Lanes) -> Val:
        if node not in self._constants:
            element = type_of(node)
            self._constants[node] = (_whole if node.tag == "IntImm" else Val.of)(
                node.value, element.numpy
            )
        return self._constants[node]

    FloatImm = IntImm

    def StringImm(self, node: Node, lanes: Lanes) -> str:
        return str(node.value)

    def Cast(self, node: Node, lanes: Lanes) -> Val:
        a = self.value(node.value, lanes)
        return self._as_before(node, a, a) or self._keep(node, a, a, self._cast(a, type_of(node)))

    def _cast(self, a: Val, to: Type) -> Val:
        semantics = self.machine.semantics
        self.machine.floats.add(to.name)
        result = applied(semantics.function("Cast", to, lambda x: convert(x, to)), a)
        return undefined_at(result, semantics.undefined("Cast", to, a.array))

    def Not(self, node: Node, lanes: Lanes) -> Val:
        return applied(np.logical_not, self.value(node.a, lanes))

    def BitwiseNot(self, node: Node, lanes: Lanes) -> Val:
        numpy = type_of(node).numpy
        return applied(lambda x: ~x.astype(numpy), self.value(node.a, lanes))

    def And(self, node: Node, lanes: Lanes) -> Any:
        return self.chosen(self.value(node.a, lanes), node.b, Val.of(0, bool), lanes)

    def Or(self, node: Node, lanes: Lanes) -> Any:
        return self.chosen(self.value(node.a, lanes), Val.of(1, bool), node.b, lanes)

    def Select(self, node: Node, lanes: Lanes) -> Any:
        """Unlike `if_then_else`, it guards nothing: TVM may evaluate both sides."""
        parts = node.condition, node.true_value, node.false_value
        if node.ty.tag != "PrimType":
            return self.chosen(self.value(node.condition, lanes), *parts[1:], lanes)
        condition, yes, no = (self.value(each, lanes) for each in parts)
        return applied(lambda x, _: x, either(condition.array.astype(bool), yes, no), condition)

    def chosen(self, condition: Val, yes: Node | Val, no: Node | Val, lanes: Lanes) -> Any:
        """As C's `?:`: a lane evaluates only the side that it takes."""

        def side(which: Node | Val, among: Lanes) -> Any:
            return which if isinstance(which, Val) else self.value(which, among)

        taken = condition.array.astype(bool)
        if taken.all() or not taken.any():
            value = side(yes if taken.all() else no, lanes)
            return (
                value if condition.undefined is None else applied(lambda x, _: x, value, condition)
            )
        parts = []
        for mask, which in (taken, yes), (~taken, no):
            rows = np.flatnonzero(lanes.each(np.any(mask, axis=1)))
            parts.append((mask, rows, side(which, Lanes(lanes, rows))))
        shape = len(lanes), max(taken.shape[1], *(part.array.shape[1] for *_, part in parts))
        array = np.zeros(shape, np.result_type(*(part.array for *_, part in parts)))
        undefined = np.zeros(shape, bool)
        for mask, rows, part in parts:
            here = np.broadcast_to(mask, shape)[rows]
            array[rows] = np.where(here, part.array, array[rows])
            if part.undefined is not None:
                undefined[rows] |= here & part.undefined
        return applied(
            lambda x, _: x, Val(array, undefined if undefined.any() else None), condition
        )

    def Let(self, node: Node, lanes: Lanes) -> Any:
        inner = Lanes(lanes)
        self.Bind(node, inner)
        return self.value(node.body, inner)

    def Bind(self, node: Node, lanes: Lanes) -> None:
        value = self.value(node.value, lanes)
        if isinstance(value, Val) and node.var.ty.tag == "PrimType":
            value = applied(lambda x: convert(x, type_of(node.var)), value)
        lanes.variables[node.var] = value

    def Ramp(self, node: Node, lanes: Lanes) -> Val:
        steps = np.arange(type_of(node).width, dtype=type_of(node).numpy)
        base, stride = self.value(node.base, lanes), self.value(node.stride, lanes)
        return applied(lambda first, step: first + step * steps, base, stride)

    def Broadcast(self, node: Node, lanes: Lanes) -> Val:
        return applied(lambda x: x.repeat(type_of(node).width, 1), self.value(node.value, lanes))

    def Shuffle(self, node: Node, lanes: Lanes) -> Val:
        parts = [self.value(vector, lanes) for vector in node.vectors]
        order = self.numbers(node.indices, lanes)

        def joined(arrays: Sequence[np.ndarray]) -> np.ndarray:
            rows = [np.broadcast_to(a, (len(lanes), a.shape[1])) for a in arrays]
            return np.concatenate(rows, 1)[:, order]

        masks = [
            np.broadcast_to(False if u is None else u, (len(lanes), a.shape[1])) for a, u in parts
        ]
        return Val(joined([part.array for part in parts]), joined(masks))

    def TensorLoad(self, node: Node, lanes: Lanes) -> Val:
        buffer: Buffer = lanes[node.source]
        at, outside = self._locate(node.source, node.indices, lanes)
        value = buffer.pointer.storage.read(at, buffer.type)
        return value if outside is None else applied(lambda x, _: x, value, Val(at, outside))

    def store(self, variable: Node, indices: Sequence[Node], value: Val, lanes: Lanes) -> None:
        buffer: Buffer = lanes[variable]
        at, outside = self._locate(variable, indices, lanes, value)
        if outside is None and value.undefined is None and at.shape == value.array.shape:
            return buffer.pointer.storage.write(at, value, buffer.type)
        flags = (False if flag is None else flag for flag in (value.undefined, outside))
        at, array, undefined, dropped = np.broadcast_arrays(at, value.array, *flags)
        kept = ... if outside is None else ~dropped
        return buffer.pointer.storage.write(
            at[kept], Val(array[kept], undefined[kept]), buffer.type
        )

    def offset(self, buffer: Buffer, indices: Sequence[np.ndarray]) -> np.ndarray:
        """In bits, from the start of the storage."""
        at, bits = buffer.pointer.bits, buffer.type.bits * buffer.type.width
        for index, step in zip(indices, buffer.steps(), strict=True):
            at = at + np.multiply(index, step * bits, dtype=np.int64, casting="unsafe")
        return at

    def _locate(
        self, variable: Node, index_nodes: Sequence[Node], lanes: Lanes, value: Val | None = None
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """Each element's address, and which lie outside the buffer. A store gives its `value`."""
        buffer: Buffer = lanes[variable]
        storage, outside = buffer.pointer.storage, None
        indices = [self.decided(index, lanes, "an address") for index in index_nodes]
        given, last = (buffer, lanes.ids, *indices), self._places.get(variable)
        if last and all(map(operator.is_, given, last[0])):
            at = last[1]
        else:
            at, outside = self._bounded(variable, buffer, indices, "write" if value else "read")
            at = storage.addresses(at, lanes)
            if outside is None:
                self._places[variable] = given, at
        if lanes.launch is None and storage.on_device and self.function in self.machine.scheduled:
            self.fault("launch", "the host follows a device pointer", variable.name)
        if outside is None and self._can_race(storage.space, variable, lanes):
            self._check_races(variable, at, lanes, value)
        return at, outside

    def _bounded(
        self, variable: Node, buffer: Buffer, indices: Sequence[np.ndarray], access: str
    ) -> tuple[np.ndarray, np.ndarray | None]:
        storage, (_, bits, width, _) = buffer.pointer.storage, buffer.type
        first = at = self.offset(buffer, indices)
        if width > 1:
            at = (at[..., None] + np.arange(width) * bits).reshape(len(at), -1)
        if _is_inside(buffer, indices):
            return at, None
        limits = (first, storage.bits - bits * width + 1), *zip(indices, buffer.shape, strict=True)
        outside = np.zeros(first.shape, bool)
        for index, end in limits:
            outside |= (index < 0) | (index >= end)
        if not outside.any():
            return at, None
        worst = [int(np.broadcast_to(i, first.shape)[outside][-1]) for i in indices]
        detail = f"{variable.name}{worst}, of shape {list(buffer.shape)}"
        self.fault("memory", f"{storage.space} {access} out of bounds", detail)
        outside = outside.repeat(width, 1)
        return np.where(outside, 0, at), outside

    def _can_race(self, space: str, variable: Node, lanes: Lanes) -> bool:
        if lanes.launch is None or space == "local":
            return False
        machine = self.machine
        takes_turns = (
            variable in self.reduced_by_threads and REDUCTIONS_LOWERED not in machine.passed
        )
        is_checked = {
            "shared": BARRIERS_PLACED in machine.passed,
            "global": machine.sees_global_races and not takes_turns,
        }
        return is_checked.get(space, False)

    def _check_races(self, variable: Node, at: np.ndarray, lanes: Lanes, value: Val | None) -> None:
        assert lanes.launch is not None
        buffer: Buffer = lanes[variable]
        storage, changes = buffer.pointer.storage, None
        if value is not None:
            changes = ~_is_same(storage.read(at, buffer.type), value, buffer.type)
        race = storage.log(lanes.launch).conflicts(at, buffer.type.bits, lanes, changes)
        if value is not None and _collide(at, value, lanes, buffer.type):
            race = "write-write"
        if race:
            self.fault("race", f"{storage.space} {race} race", variable.name)


def _is_inside(buffer: Buffer, indices: Sequence[np.ndarray]) -> bool:
    """A quick proof, from the least and the greatest of each index."""
    least, greatest = _span(buffer.pointer.bits)
    bits = buffer.type.bits * buffer.type.width
    for index, extent, step in zip(indices, buffer.shape, buffer.steps(), strict=True):
        low, high = _span(index)
        if min(low, step) < 0 or high >= extent:
            return False
        greatest += high * step * bits
    return least >= 0 and greatest + bits <= buffer.pointer.storage.bits


def _span(array: np.ndarray) -> tuple[int, int]:
    return (array.item(), array.item()) if array.size == 1 else (int(array.min()), int(array.max()))


def _is_same(old: Val, new: Val, element: Type) -> np.ndarray:
    word = f"u{element.numpy.itemsize}"
    same = applied(
        lambda a, b: convert(a, element).view(word) == convert(b, element).view(word), old, new
    )
    return same.array if same.undefined is None else same.array & ~same.undefined


def _collide(at: np.ndarray, value: Val, lanes: Lanes, element: Type) -> bool:
    """Whether two threads of one store put different values in one place."""
    assert lanes.launch is not None
    if len(at) == len(lanes) and (np.diff(at.ravel()) > 0).all():
        return False
    owners = lanes.launch.copies("local", ())[lanes.ids, None]
    flags = False if value.undefined is None else value.undefined
    at, array, undefined, owners = map(
        np.ravel, np.broadcast_arrays(at, value.array, flags, owners)
    )
    order = np.argsort(at, kind="stable")
    left, right = order[:-1], order[1:]
    is_same = _is_same(
        Val(array[left], undefined[left]), Val(array[right], undefined[right]), element
    )
    # Copies of one undefined value are no race yet, only undefined.
    is_same |= undefined[left] & undefined[right]
    return bool(((at[left] == at[right]) & (owners[left] != owners[right]) & ~is_same).any())
