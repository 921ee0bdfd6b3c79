"""The calls in TIR: mathematics, pointers, what threads do together, and the packed API."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from oracles.interpreter.expressions import Evaluator, type_of
from oracles.interpreter.ir import Node
from oracles.interpreter.lanes import WARP, Lanes, Launch
from oracles.interpreter.machine import BARRIERS_PLACED
from oracles.interpreter.memory import Buffer, Pointer, Storage, start_of
from oracles.interpreter.values import (
    Type,
    Val,
    applied,
    convert,
    either,
    math_function,
    parse_type,
)
from oracles.simulator.faults import Unmodelled

# Numbers from TVM's headers: the fields that `tvm_struct_get` reads, and the type of a tensor.
_TYPE_INDEX, _VALUE, _TENSOR = 13, 15, 7
_FIELDS: dict[int, Callable[[Any, int], Any]] = {
    1: lambda tensor, _: tensor.pointer,
    2: lambda tensor, _: list(tensor.shape),
    3: lambda tensor, _: None,  # strides
    4: lambda tensor, _: len(tensor.shape),
    8: lambda tensor, _: 0,  # byte offset
    9: lambda tensor, _: 0,  # device number
    _TYPE_INDEX: lambda arguments, n: _TENSOR if isinstance(arguments[n], Buffer) else 1,
    _VALUE: lambda arguments, n: arguments[n],
    17: lambda extents, n: extents[n],
}
# The lane that each kind of shuffle reads, from a lane's place in its segment.
_SHUFFLES: dict[str, Callable[[np.ndarray, np.ndarray, int], np.ndarray]] = {
    "": lambda own, lane, width: lane % width,
    "_down": lambda own, by, width: np.where(own + by < width, own + by, own),
    "_up": lambda own, by, width: np.where(own >= by, own - by, own),
    "_xor": lambda own, mask, width: own ^ mask,
}

# The two ends of an asynchronous copy, as buffers of bytes, and an index in them.
_TO, _FROM, _BYTE = (
    Node("Var", name=name) for name in ("cp.async's destination", "cp.async's source", "byte")
)


class Intrinsics(Evaluator):
    """Has a method for each intrinsic, named after it."""

    reducer: Node

    def invoke(self, name: str, arguments: Sequence[Any]) -> None:
        raise NotImplementedError

    def invoke_in_kernel(self, name: str, arguments: Sequence[Any], lanes: Lanes) -> Any:
        raise NotImplementedError

    def Call(self, node: Node, lanes: Lanes) -> Any:
        if node.op.tag == "GlobalVar" and lanes.launch:
            return self.invoke_in_kernel(node.op.name_hint, self._values(node.args, lanes), lanes)
        if node.op.tag == "GlobalVar":
            return self.invoke(node.op.name_hint, self._values(node.args, lanes))
        name = node.op.name.rpartition(".")[2].lstrip("_")
        if method := getattr(self, f"on_{name}", None):
            return method(node, lanes)
        for suffix, source in _SHUFFLES.items():
            if name in (f"tvm_warp_shuffle{suffix}", f"shfl{suffix}_sync"):
                return self._shuffle(source, lanes, *self._values(node.args[:4], lanes))
        return self._math(node, name, node.args, lanes, in_c=False)

    def _values(self, nodes: Sequence[Node], lanes: Lanes) -> list[Any]:
        return [self.value(node, lanes) for node in nodes]

    def _math(self, node: Node, name: str, args: Sequence[Node], lanes: Lanes, in_c: bool) -> Val:
        name, function = math_function(name, in_c=in_c)
        function = self.machine.semantics.function(name, type_of(node), function)
        return applied(
            lambda *arrays: convert(function(*(a.astype(float) for a in arrays)), type_of(node)),
            *self._values(args, lanes),
        )

    def on_call_pure_extern(self, node: Node, lanes: Lanes) -> Val:
        name = node.args[0].value.removeprefix("llvm.")
        if name.startswith("__popc"):
            return self.on_popcount(node, lanes)
        return self._math(node, name, node.args[1:], lanes, in_c=True)

    on_call_llvm_pure_intrin = on_call_pure_extern

    def on_if_then_else(self, node: Node, lanes: Lanes) -> Any:
        return self.chosen(self.value(node.args[0], lanes), node.args[1], node.args[2], lanes)

    def on_likely(self, node: Node, lanes: Lanes) -> Any:
        return self.value(node.args[0], lanes)

    on_tvm_thread_invariant = on_likely

    def on_assume(self, node: Node, lanes: Lanes) -> None:
        if not self.value(node.args[0], lanes).array.all():
            raise Unmodelled("an assumption that is false")

    def on_reinterpret(self, node: Node, lanes: Lanes) -> Any:
        value = self.value(node.args[0], lanes)
        if not isinstance(value, Val) or node.ty.tag != "PrimType":
            return value
        source, to = type_of(node.args[0]), type_of(node)
        if source.bits != to.bits:
            raise Unmodelled("a reinterpretation that regroups bits")
        return applied(lambda x: convert(x, source).view(to.numpy), value)

    def on_popcount(self, node: Node, lanes: Lanes) -> Val:
        value, to = self.value(node.args[-1], lanes), type_of(node)
        return applied(lambda x: convert(np.bitwise_count(x.view(f"u{x.itemsize}")), to), value)

    def on_buffer_data(self, node: Node, lanes: Lanes) -> Pointer:
        buffer: Buffer = lanes[node.args[0]]
        skipped = self.value(node.args[0].ty.elem_offset, lanes).array
        return buffer.pointer.moved(
            -skipped.astype(np.int64) * buffer.type.bits * buffer.type.width
        )

    def on_handle_add_byte_offset(self, node: Node, lanes: Lanes) -> Any:
        pointer, offset = self._values(node.args[:2], lanes)
        return pointer.moved(8 * offset.array.astype(np.int64))

    on_ptr_byte_offset = on_handle_add_byte_offset

    def on_tvm_access_ptr(self, node: Node, lanes: Lanes) -> Pointer:
        return self._element(node.args[1], node.args[2], type_of(node.args[0]), lanes)

    def _element(self, pointer: Node, index: Node, of: Type, lanes: Lanes) -> Pointer:
        start: Pointer = self.value(pointer, lanes)
        skipped = self.decided(index, lanes, "an address").astype(np.int64)
        return start.moved(skipped * of.bits * of.width)

    def on_cp_async_raw(self, node: Node, lanes: Lanes) -> None:
        """It copies at once. A read that does not wait for it is for the simulator to see."""
        size, byte, inner = node.args[4].value, parse_type("uint8"), Lanes(lanes)
        inner.variables[_BYTE] = Val(np.arange(size)[None])
        for end, (pointer, index) in (_TO, node.args[:2]), (_FROM, node.args[2:4]):
            unit = parse_type(parse_type(pointer.ty.element_type.dtype or "uint8").name)
            inner.variables[end] = Buffer(self._element(pointer, index, unit, lanes), byte, (size,))
        # Where its predicate is false it reads nothing, and writes zeros.
        is_read = self.value(node.args[5], lanes) if node.args[5:] else Val.of(1, bool)
        load = Node("TensorLoad", source=_FROM, indices=(_BYTE,))
        self.store(_TO, (_BYTE,), self.chosen(is_read, load, Val.of(0, np.uint8), inner), inner)

    def on_cp_async_wait_group(self, node: Node, lanes: Lanes) -> None:
        """Every copy has been made already."""

    on_cp_async_commit_group = on_cp_async_wait_all = on_cp_async_wait_group

    def on_address_of(self, node: Node, lanes: Lanes) -> Pointer:
        buffer: Buffer = lanes[node.args[0].source]
        indices = [index.array for index in self._values(node.args[0].indices, lanes)]
        return Pointer(buffer.pointer.storage, self.offset(buffer, indices))

    def on_isnullptr(self, node: Node, lanes: Lanes) -> Val:
        return Val.of(self.value(node.args[0], lanes) is None, bool)

    def on_tvm_storage_sync(self, node: Node, lanes: Lanes) -> None:
        if launch := lanes.launch:
            arrived = np.bincount(launch.block[lanes.ids], minlength=len(launch.epoch))
            launch.epoch += arrived > 0
            is_partial = (arrived % (launch.count // len(arrived))).any()
            if (
                is_partial
                and BARRIERS_PLACED in self.machine.passed
                and node.args[0].value != "warp"
            ):
                self.fault("race", "divergent barrier")

    def on_tvm_thread_allreduce(self, node: Node, lanes: Lanes) -> None:
        launch, count = _launch(lanes), node.args[0].value
        values = self._values(node.args[1 : 1 + count], lanes)
        condition = self.value(node.args[1 + count], lanes)
        identities = self._values(self.reducer.identity_element, lanes)
        values = [
            self.chosen(condition, *pair, lanes) for pair in zip(values, identities, strict=True)
        ]
        axes = {lanes.bound.get(axis) for axis in node.args[2 + 2 * count :]}
        group = launch.numbered(tuple(tag for tag in launch.extents if tag not in axes))[lanes.ids]
        order = np.argsort(group, kind="stable")
        _, first, which, sizes = np.unique(group[order], True, True, True)
        place = np.arange(len(order)) - first[which]
        # A tree: each lane takes in the one that is 1, 2, 4, ... places on.
        values = [value.take(order) for value in values]
        for distance in (2**n for n in range(int(sizes.max() - 1).bit_length())):
            has_partner = place + distance < sizes[which]
            pair = Lanes(lanes)
            pair.variables |= zip(self.reducer.lhs, values, strict=True)
            partners = np.arange(len(order)) + distance * has_partner
            pair.variables |= zip(self.reducer.rhs, (v.take(partners) for v in values), strict=True)
            results = zip(self._values(self.reducer.result, pair), values, strict=True)
            values = [either(has_partner[:, None], *both) for both in results]
        leader = first[which][np.argsort(order)]
        for target, value in zip(node.args[2 + count : 2 + 2 * count], values, strict=True):
            self.store(target.source, target.indices, value.take(leader), lanes)
        launch.epoch += 1

    def on_activemask(self, node: Node, lanes: Lanes) -> Val:
        position = _launch(lanes).thread[lanes.ids] & (WARP - 1)
        _, warp = np.unique(lanes.ids - position, return_inverse=True)
        masks = np.zeros(warp.max() + 1, np.int64)
        np.bitwise_or.at(masks, warp, 1 << position)
        return Val.of(masks[warp], np.uint32)

    on_tvm_warp_activemask = on_activemask

    def _shuffle(
        self,
        source: Callable[..., np.ndarray],
        lanes: Lanes,
        mask: Val,
        value: Val,
        by: Val,
        width: Val,
    ) -> Val:
        launch = _launch(lanes)
        position = launch.thread[lanes.ids] & (WARP - 1)
        if not (lanes.each(mask.array).astype(np.int64) >> position & 1).all():
            self.fault("race", "bad shuffle mask")
        own = position % width.number()
        wanted = lanes.ids - own + source(own, lanes.each(by.array), width.number())
        rows = wanted if lanes.ids is launch.ids else np.searchsorted(lanes.ids, wanted)
        rows = rows.clip(0, len(lanes) - 1)
        is_absent = (lanes.ids[rows] != wanted) | (
            launch.block[lanes.ids[rows]] != launch.block[lanes.ids]
        )
        return applied(lambda x, _: x, value.take(rows), Val(rows, is_absent[:, None]))

    def on_tvm_struct_get(self, node: Node, lanes: Lanes) -> Any:
        holder, index, field = self._values(node.args, lanes)
        if field.number() not in _FIELDS:
            raise Unmodelled(f"the field {field.number()} of a packed argument")
        found = _FIELDS[field.number()](holder, index.number())
        return Val.of(found, type_of(node).numpy) if isinstance(found, int) else found

    def on_tvm_stack_alloca(self, node: Node, lanes: Lanes) -> dict[int, Any]:
        return {}

    def on_tvm_struct_set(self, node: Node, lanes: Lanes) -> None:
        stack, index, field, value = self._values(node.args, lanes)
        if field.number() == _VALUE:
            stack[index.number()] = value

    def on_tvm_call_packed(self, node: Node, lanes: Lanes) -> Val:
        name, *arguments = self._values(node.args, lanes)
        if node.op.name.endswith("_lowered"):
            stack, start, end = arguments
            arguments = [stack[n] for n in range(start.number(), end.number())]
        if name != "__tvm_set_device":
            self.invoke(name, arguments)
        return Val.of(0, np.int32)

    on_call_ffi_kernel = on_tvm_call_packed_lowered = on_tvm_call_packed

    def on_TVMBackendAllocWorkspace(self, node: Node, lanes: Lanes) -> Pointer:
        return start_of(Storage(8 * self.value(node.args[2], lanes).number()))

    def on_TVMBackendFreeWorkspace(self, node: Node, lanes: Lanes) -> Val:
        return Val.of(0, np.int32)


def _launch(lanes: Lanes) -> Launch:
    if lanes.launch is None:
        raise Unmodelled("threads that work together outside a launch")
    return lanes.launch
