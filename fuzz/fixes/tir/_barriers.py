"""Tells what differs between the threads of a block, and puts barriers where none does."""

from collections.abc import Callable
from typing import Any

import tvm
import tvm_ffi
from tvm import tirx

from fuzz.fixes.kit import buffer_of, nodes
from fuzz.fixes.tir._statements import (
    is_intrinsic,
    is_literal,
    loads_and_stores,
    variables_in,
    with_fields,
)


class ThreadAxes:
    """The axes of threads, of those with more than one, along which a value may differ."""

    def __init__(self, function: Any) -> None:
        self._of: dict[Any, set[str]] = {}
        kinds = tirx.AttrStmt, tirx.For, tirx.Bind
        tvm_ffi.structural_walk(function.body, (kinds, self._note), order="pre")

    def of(self, *expressions: Any) -> set[str]:
        axes = {axis for var in variables_in(*expressions) for axis in self._of.get(var, ())}
        is_known = all(
            each.source.scope() not in ("local", "warp")
            if isinstance(each, tvm.ir.TensorLoad)
            else is_intrinsic(each, "if_then_else") or is_intrinsic(each, "tvm_thread_invariant")
            for expression in expressions
            for each in nodes(expression, (tvm.ir.TensorLoad, tvm.ir.Call))
        )
        return axes if is_known else axes | {"any"}

    def _note(self, node: Any) -> None:
        if isinstance(node, tirx.For):
            self._of[node.loop_var] = self.of(node.min, node.extent)
        elif isinstance(node, tirx.Bind):
            self._of[node.var] = self.of(node.value)
        elif node.attr_key == "thread_extent":
            tag = str(node.node.thread_tag)
            differs = tag.startswith("threadIdx") and not is_literal(node.value, 1)
            self._of[node.node.var] = {tag} if differs else set()


def shared_storage(function: Any) -> dict[Any, Any]:
    """For each shared buffer, the allocated one that it is, or is a view of."""
    storage: dict[Any, Any] = {}
    for each in nodes(function, (tirx.AllocBuffer, tirx.DeclBuffer)):
        if each.buffer.scope().startswith("shared"):
            viewed = variables_in(each.data) if isinstance(each, tirx.DeclBuffer) else ()
            storage[each.buffer] = next((storage[v] for v in viewed if v in storage), each.buffer)
    return storage


def is_store(access: Any) -> bool:
    return isinstance(access, tirx.BufferStore)


def passes_for_one_thread(first: Any, second: Any) -> bool:
    """Whether they are a load and a store that ThreadSync takes for the same thread's."""
    return is_store(first) != is_store(second) and bool(
        tvm_ffi.structural_equal(first.indices, second.indices)
    )


def with_barriers(function: Any, buffers: Any, conflict: Callable[[Any, Any], bool]) -> Any:
    """With a barrier between any two accesses to these buffers that `conflict`.

    It adds none where only some of the threads would come to it.
    """
    axes = ThreadAxes(function)
    barrier = tirx.Evaluate(tirx.call_intrin("int32", "tirx.tvm_storage_sync", "shared"))
    added = []

    def is_barrier(call: Any) -> bool:
        return is_intrinsic(call, "tvm_storage_sync") and call.args[0].value != "warp"

    def walk(node: Any, pending: list[Any]) -> tuple[Any, list[Any]]:
        """`pending` holds the accesses since the last barrier, before the node and after it."""
        if isinstance(node, tirx.SeqStmt):
            parts = []
            for each in node.seq:
                part, pending = walk(each, pending)
                parts.append(part)
            return tirx.SeqStmt(parts), pending
        if isinstance(node, tirx.AttrStmt):
            body, pending = walk(node.body, pending)
            return tirx.AttrStmt(node.node, node.attr_key, node.value, body), pending
        if isinstance(node, tirx.Evaluate) and is_barrier(node.value):
            return node, []
        own = [each for each in loads_and_stores(node) if buffer_of(each) in buffers]
        has_barrier = any(map(is_barrier, nodes(node, tvm.ir.Call)))
        if not has_barrier and any(conflict(a, b) for a in pending for b in own):
            added.append(node)
            node, pending = walk(node, [])
            return tirx.SeqStmt([barrier, node]), pending
        if isinstance(node, tirx.For) and not axes.of(node.min, node.extent):
            body, after = walk(node.body, pending)
            # Once more, for what one turn leaves to the next.
            body, after = walk(body, after)
            may_not_run = not isinstance(node.extent, tirx.IntImm)
            return with_fields(node, body=body), after + pending * may_not_run
        if isinstance(node, tirx.IfThenElse) and not axes.of(node.condition):
            then, after = walk(node.then_case, pending)
            other, also = (
                walk(node.else_case, pending) if node.else_case is not None else (None, pending)
            )
            return tirx.IfThenElse(node.condition, then, other), [*{*after, *also}]
        return node, pending + own

    def in_kernel(node: Any, mutator: Any) -> Any:
        is_kernel = node.attr_key == "thread_extent"
        return walk(node, [])[0] if is_kernel else mutator.default_mutate(node)

    body = tvm_ffi.structural_mutate(function.body, (tirx.AttrStmt, in_kernel))
    return function.with_body(body) if added else function
