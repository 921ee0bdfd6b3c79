"""Runs a PrimFunc, at any point between its legalisation and code generation."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from oracles.interpreter.expressions import Returned, type_of
from oracles.interpreter.intrinsics import Intrinsics
from oracles.interpreter.ir import Node
from oracles.interpreter.jumps import Jumps
from oracles.interpreter.lanes import MAX_LANES, Lanes, Launch
from oracles.interpreter.machine import BARRIERS_PLACED, FLATTENED, REDUCTIONS_LOWERED, Machine
from oracles.interpreter.memory import Buffer, Pointer, Storage, start_of
from oracles.interpreter.values import Val, parse_type
from oracles.simulator.faults import Unmodelled

# Numbers from TVM's headers: a kind of block variable, and a calling convention.
_REDUCTION, _PACKED = 2, 1
_BINDING_ATTRIBUTES = ("thread_extent", "virtual_thread")
# A loop asks the same of its body at every turn.
_REMEMBERED = 256


def call(machine: Machine, name: str, arguments: Sequence[Any]) -> None:
    if name not in machine.functions:
        raise Unmodelled(f"the function {name}")
    Executor(machine, name).start(arguments)


def bind_shape(declared: Sequence[Node], shape: Sequence[int], lanes: Lanes) -> None:
    for extent, size in zip(declared, shape, strict=False):
        if extent.tag == "Var" and extent not in lanes:
            lanes.variables[extent] = Val.of(size, type_of(extent).numpy)


class Executor(Intrinsics):
    def start(self, arguments: Sequence[Any]) -> None:
        function, lanes = self.machine.functions[self.function], Lanes()
        self.jumps = Jumps()
        attributes = function.attrs.fields if function.attrs else {}
        if attributes.get("calling_conv") == _PACKED:
            arguments = None, list(arguments), Val.of(len(arguments), np.int32), None
        # A kernel runs on the grid that its caller gives it.
        tags = attributes.get("tirx.kernel_launch_params", ())
        given = zip(tags, arguments[len(function.params) :], strict=False)
        self._grid = {tag: extent.number() for tag, extent in given if "Idx." in tag}
        if BARRIERS_PLACED not in self.machine.passed:
            self.reduced_by_threads = _reduced_by_threads(function.body)
            self.sums = _sums(function.body)
        pairs = list(zip(function.params, arguments, strict=False))
        for parameter, argument in pairs:
            if isinstance(argument, Val):
                argument = Val.of(argument.array, type_of(parameter).numpy)
            lanes.variables[parameter] = argument
        for parameter, argument in pairs:
            if parameter.ty.tag == "BufferType":
                bind_shape(parameter.ty.shape, argument.shape, lanes)
                bind_shape([parameter.ty.elem_offset], [0], lanes)
                bind_shape(parameter.ty.strides, argument.steps(), lanes)
        for parameter, argument in pairs:
            if parameter.ty.tag == "BufferType":
                self._declare(parameter, argument.pointer, lanes)
        try:
            self.run(function.body, lanes)
        except Returned:
            return

    def invoke(self, name: str, arguments: Sequence[Any]) -> None:
        call(self.machine, name, arguments)

    def invoke_in_kernel(self, name: str, arguments: Sequence[Any], lanes: Lanes) -> Any:
        """A function of scalars that ends with its only `return`."""
        function, inner = self.machine.functions[name], Lanes(lanes)
        inner.variables |= zip(function.params, arguments, strict=True)
        *first, last = function.body.seq if function.body.tag == "SeqStmt" else [function.body]
        if last.tag != "Return":
            raise Unmodelled("a device function that returns no value")
        for statement in first:
            self.run(statement, inner)
        return self.value(last.value, inner)

    def run(self, node: Node | None, lanes: Lanes) -> None:
        if node is not None and len(lanes):
            self.machine.spend(len(lanes))
            self.value(node, lanes)

    def SeqStmt(self, node: Node, lanes: Lanes) -> None:
        for statement in node.seq:
            lanes = self.jumps.staying(lanes)
            self.run(statement, lanes)

    def on_break_loop(self, node: Node, lanes: Lanes) -> None:
        self.jumps.leave("loop", lanes)

    def on_continue_loop(self, node: Node, lanes: Lanes) -> None:
        self.jumps.leave("turn", lanes)

    def on_thread_return(self, node: Node, lanes: Lanes) -> None:
        self.jumps.leave("kernel", lanes)

    Break, Continue = on_break_loop, on_continue_loop

    def _turn(self, body: Node, lanes: Lanes) -> None:
        with self.jumps.scope("turn"):
            self.run(body, self.jumps.staying(lanes))

    def Evaluate(self, node: Node, lanes: Lanes) -> None:
        self.value(node.value, lanes)

    def AssertStmt(self, node: Node, lanes: Lanes) -> None:
        """One that fails says so when it runs."""

    def Return(self, node: Node, lanes: Lanes) -> None:
        if lanes.launch:
            raise Unmodelled("a return from a kernel")
        raise Returned

    def BufferStore(self, node: Node, lanes: Lanes) -> None:
        self.store(node.buffer, node.indices, self.value(node.value, lanes), lanes)

    def IfThenElse(self, node: Node, lanes: Lanes) -> None:
        condition = self.decided(node.condition, lanes).astype(bool)
        self.run(node.then_case, lanes.where(condition))
        if node.else_case:
            self.run(node.else_case, lanes.where(~condition))

    def While(self, node: Node, lanes: Lanes) -> None:
        with self.jumps.scope("loop"):
            while len(lanes := self.jumps.staying(lanes)):
                condition = self.decided(node.condition, Lanes(lanes)).astype(bool)
                lanes = lanes if condition.all() else lanes.where(condition)
                self._turn(node.body, Lanes(lanes))

    def AttrStmt(self, node: Node, lanes: Lanes) -> None:
        if node.attr_key == "reduce_scope":
            self.reducer = node.node
        if node.attr_key in _BINDING_ATTRIBUTES:
            self._bind_thread(node, lanes)
        else:
            self.run(node.body, lanes)

    def For(self, node: Node, lanes: Lanes) -> None:
        if node.thread_binding and self.machine.has_threads:
            return self._bind_thread(node, lanes)
        numpy = type_of(node.loop_var).numpy
        first, extent = self.decided(node.min, lanes), self.decided(node.extent, lanes)
        step = self.value(node.step, lanes).number() if node.step else 1
        most = int(extent.max())
        is_uniform = first.size == extent.size == step == 1
        if is_uniform and 1 < most <= MAX_LANES // len(lanes) and _is_parallel(node):
            inner, turn = lanes.times(most)
            inner.variables[node.loop_var] = Val((first + turn.array).astype(numpy))
            return self.run(node.body, inner)
        with self.jumps.scope("loop"):
            for n in self.machine.turns(range(0, most, step)):
                inner = Lanes(lanes) if is_uniform else lanes.where(extent > n)
                value = Val((first + n).astype(numpy))
                rows = inner.rows
                inner.variables[node.loop_var] = value if rows is None else value.take(rows)
                self._turn(node.body, inner)
        return None

    def _bind_thread(self, node: Node, lanes: Lanes) -> None:
        variable, tag, extent = _binding(node)
        if lanes.launch is None:
            launch = Launch(self._extents(node, Lanes(lanes)))
            self.machine.has_empty_launch |= 0 in launch.extents.values()
            if not launch.count:
                return None
            with self.jumps.scope("kernel"):
                return self._bind_thread(node, lanes.launched(launch))
        coordinate = Val.of(lanes.launch.coordinates[tag][lanes.ids], type_of(variable).numpy)
        inner = Lanes(lanes)
        inner.bound, inner.variables[variable] = lanes.bound | {variable: tag}, coordinate
        if node.tag == "For":
            inner.variables[variable] = Val(coordinate.array + self.value(node.min, lanes).array)
            inner = inner.where(coordinate.array < self.value(extent, lanes).array)
        return self.run(node.body, inner)

    def _extents(self, kernel: Node, host: Lanes) -> dict[str, int]:
        if self._grid:
            return {tag: max(n, 0) for tag, n in self._grid.items()}
        lets = {each.var: each for each in kernel.walk() if each.tag == "Bind"}
        extents: dict[str, int] = {}
        for _, tag, size in map(_binding, filter(_is_binding, kernel.walk())):
            self._bind_lets(size, lets, host)
            extents[tag] = max(extents.get(tag, 0), *self.numbers([size], host))
        return extents

    # No closure: its cycle would keep every buffer alive until the garbage collector runs.
    def _bind_lets(self, extent: Node, lets: dict[Node, Node], host: Lanes) -> None:
        """The extent of an inner binding may use what the kernel has yet to define."""
        for variable in lets.keys() & extent.walk():
            self._bind_lets(lets[variable].value, lets, host)
            self.Bind(lets[variable], host)

    def SBlockRealize(self, node: Node, lanes: Lanes) -> None:
        lanes = lanes.where(self.decided(node.predicate, lanes).astype(bool))
        axes = _reducing_threads(node, lanes.bound)
        if not (axes and lanes.launch) or REDUCTIONS_LOWERED in self.machine.passed:
            return self._run_block(node, lanes)
        # Threads that reduce into one element take turns.
        turns = lanes.launch.numbered(axes)[lanes.ids]
        for turn in np.unique(turns):
            self._run_block(node, lanes.where(turns == turn))
        return None

    def _run_block(self, node: Node, lanes: Lanes) -> None:
        if not len(lanes):
            return
        block, is_first = node.block, np.ones((1, 1), bool)
        for axis, binding in zip(block.iter_vars, node.iter_values, strict=True):
            value = lanes.variables[axis.var] = self.value(binding, lanes)
            if axis.iter_type == _REDUCTION and block.init:
                is_first = is_first & (value.array == self.value(axis.dom.min, lanes).array)
        for buffer in block.alloc_buffers:
            self._allocate(buffer, lanes)
        for match in block.match_buffers:
            self._match(match.buffer, match.source, lanes)
        if block.init:
            self.run(block.init, lanes.where(is_first))
        self.run(block.body, lanes)

    def AllocBuffer(self, node: Node, lanes: Lanes) -> None:
        # A block's buffers have yet to find their place. No pass moves this one into a kernel.
        is_the_hosts = lanes.launch is None and node.buffer.ty.storage_scope == "local"
        self._allocate(node.buffer, lanes, "global" if is_the_hosts else "")

    def DeclBuffer(self, node: Node, lanes: Lanes) -> None:
        self._declare(node.buffer, self.value(node.data, lanes), lanes, is_view=True)

    def _allocate(self, variable: Node, lanes: Lanes, scope: str = "") -> None:
        ty = variable.ty
        element, shape = parse_type(ty.dtype.dtype), self.numbers(ty.shape, lanes)
        if min(shape, default=0) < 0:
            self.fault("memory", "impossible allocation", f"{variable.name}{list(shape)}")
        strides = self.numbers(ty.strides, lanes)
        size = max(strides[0] * shape[0] if strides else int(np.prod(shape)), 0)
        # The result of a reduction over threads reaches them all.
        is_common = variable in self.reduced_by_threads and ty.storage_scope == "local"
        virtual = tuple(
            set(lanes.bound.values()).intersection(lanes.launch.virtual if lanes.launch else ())
        )
        scope = "warp" if is_common else scope or ty.storage_scope or "global"
        if lanes.launch and scope.startswith("global"):
            scope = "local"
        storage = Storage(size * element.bits * element.width, scope, virtual)
        self._declare(variable, start_of(storage), lanes)

    def _declare(self, variable: Node, data: Pointer, lanes: Lanes, is_view: bool = False) -> None:
        ty = variable.ty
        element, skipped = parse_type(ty.dtype.dtype), self.value(ty.elem_offset, lanes).array
        skipped = skipped.astype(np.int64) * (FLATTENED not in self.machine.passed)
        pointer = data.moved(skipped * element.bits * element.width)
        # A kernel is not passed a symbol that only the length of a flat buffer has.
        is_known = all(_is_defined(extent, lanes) for extent in ty.shape)
        # FlattenBuffer adds a view's offset to its indices, and leaves its length as it was.
        is_known &= not (is_view and FLATTENED in self.machine.passed)
        shape = self.numbers(ty.shape, lanes) if is_known or ty.shape[1:] else (data.storage.bits,)
        strides = self.numbers(ty.strides, lanes)
        lanes.variables[variable] = Buffer(pointer, element, shape, strides)
        # A buffer may have a variable that stands for its data.
        if own := variable.fields.get("data"):
            lanes.variables[own] = data

    def _match(self, variable: Node, region: Node, lanes: Lanes) -> None:
        source: Buffer = lanes[region.source]
        corner = [self.value(each.min, lanes).array for each in region.region]
        last = slice(len(region.region) - len(variable.ty.shape), None)
        shape = self.numbers([each.extent for each in region.region[last]], lanes)
        bind_shape(variable.ty.shape, shape, lanes)
        bind_shape(variable.ty.strides, source.steps()[last], lanes)
        pointer = Pointer(source.pointer.storage, self.offset(source, corner))
        if variable.ty.elem_offset.tag == "Var":
            lanes.variables[variable.ty.elem_offset] = Val(pointer.bits // source.type.bits)
        lanes.variables[variable] = replace(
            source, pointer=pointer, shape=shape, strides=source.steps()[last]
        )


def _is_defined(expression: Node, lanes: Lanes) -> bool:
    return all(node in lanes for node in expression.walk() if node.tag == "Var")


def _is_binding(node: Node) -> bool:
    if node.tag == "For":
        return node.thread_binding is not None
    return node.tag == "AttrStmt" and node.attr_key in _BINDING_ATTRIBUTES


def _binding(node: Node) -> tuple[Node, str, Node]:
    """Its variable, its thread axis and its extent."""
    if node.tag == "For":
        return node.loop_var, node.thread_binding.thread_tag, node.extent
    return node.node.var, node.node.thread_tag, node.value


@lru_cache(_REMEMBERED)
def _reduction_variables(realize: Node) -> set[Node]:
    pairs = zip(realize.block.iter_vars, realize.iter_values, strict=True)
    return {v for axis, value in pairs if axis.iter_type == _REDUCTION for v in value.walk()}


@lru_cache(_REMEMBERED)
def _sums(body: Node) -> set[Node]:
    """Those that add to what a buffer holds. A reduction of several values binds each first."""
    statements = [each for each in body.walk() if each.tag in ("BufferStore", "Bind")]
    return {
        each.value
        for each in statements
        if each.value.tag == "Add"
        for load in (each.value.a, each.value.b)
        if load.tag == "TensorLoad" and (each.tag == "Bind" or load.source is each.buffer)
    }


def _reducing_threads(realize: Node, bound: dict[Node, str]) -> tuple[str, ...]:
    """A reduction that has lost its `init` has been lowered, and each thread has its own sum."""
    used = _reduction_variables(realize) if bound and realize.block.init else ()
    return tuple({tag for variable, tag in bound.items() if variable in used})


@lru_cache(_REMEMBERED)
def _reduced_by_threads(body: Node) -> set[Node]:
    """The buffers that a reduction over threads writes."""
    bound = {_binding(each)[0]: "" for each in body.walk() if _is_binding(each)}
    blocks = (each for each in body.walk() if each.tag == "SBlockRealize")
    reducing = (each.block.body for each in blocks if _reducing_threads(each, bound))
    return {node.buffer for each in reducing for node in each.walk() if node.tag == "BufferStore"}


@lru_cache(_REMEMBERED)
def _is_parallel(loop: Node) -> bool:
    """Whether it only walks the spatial axes of one block, whose turns are then independent."""
    inner = loop.body
    while inner.tag == "For":
        inner = inner.body
    if inner.tag != "SBlockRealize" or inner.block.alloc_buffers:
        return False
    block, variable = inner.block, loop.loop_var
    if any(axis.iter_type not in (0, _REDUCTION) for axis in block.iter_vars):
        return False
    is_used = any(variable in value.walk() for value in inner.iter_values)
    is_plain = not any(
        each.tag in ("For", "SBlockRealize", "AttrStmt") for each in block.body.walk()
    )
    return is_used and is_plain and variable not in _reduction_variables(inner)
