"""Looks into lowered functions, and edits them."""

from collections.abc import Callable
from typing import Any

import tvm
import tvm_ffi
from tvm import s_tir, sym, tirx

from fuzz.fixes.kit import buffer_of, nodes, rewrite


def with_fields(node: Any, **changes: Any) -> Any:
    """A copy of a loop or a block."""
    if isinstance(node, tirx.For):
        names = "loop_var min extent kind body thread_binding annotations step"
    else:
        names = "iter_vars reads writes name_hint body init alloc_buffers match_buffers annotations"
    return type(node)(*(changes.get(name, getattr(node, name)) for name in names.split()))


def with_values(node: Any, values: dict[Any, Any]) -> Any:
    return rewrite(node, tirx.Var, lambda var: values.get(var, var))


def variables_in(*parts: Any) -> set[Any]:
    return {var for part in parts if part is not None for var in nodes(part, tirx.Var)}


def is_intrinsic(node: Any, name: str) -> bool:
    return isinstance(node, tvm.ir.Call) and getattr(node.op, "name", "").endswith(f".{name}")


def is_literal(expression: Any, value: int) -> bool:
    return isinstance(expression, tirx.IntImm) and expression.value == value


def thread_launches(node: Any) -> list[Any]:
    return [each for each in nodes(node, tirx.AttrStmt) if each.attr_key == "thread_extent"]


def loop_analyzer(function: Any) -> Any:
    """It knows the range of every loop and thread."""
    analyzer = sym.Analyzer()

    def bind(node: Any) -> None:
        if isinstance(node, tirx.For):
            var, start, extent = node.loop_var, node.min, node.extent
        elif node.attr_key == "thread_extent":
            var, start, extent = node.node.var, tirx.const(0, node.value.ty.dtype), node.value
        else:
            return
        analyzer.bind(var, tvm.ir.Range.from_min_extent(start, extent), allow_override=True)

    tvm_ffi.structural_walk(function.body, ((tirx.For, tirx.AttrStmt), bind), order="pre")
    return analyzer


def prim_functions(mod: Any) -> dict[Any, Any]:
    return {key: each for key, each in mod.functions_items() if isinstance(each, tirx.PrimFunc)}


def with_functions(mod: Any, edit: Callable[[Any], Any]) -> Any:
    edited = mod.clone()
    for key, function in prim_functions(mod).items():
        edited[key] = edit(function)
    return edited


def allocated_buffers(node: Any) -> list[Any]:
    in_blocks = [buffer for block in nodes(node, s_tir.SBlock) for buffer in block.alloc_buffers]
    return in_blocks + [each.buffer for each in nodes(node, tirx.AllocBuffer)]


def compacted_but_for(buffers: set[Any], compact: Callable[[Any], Any], mod: Any) -> Any:
    """These keep their shapes, since CompactBufferAllocation is not shown where they are made."""
    key, hidden = "hidden_allocation", list[Any]()

    def hide(node: Any) -> Any:
        if isinstance(node, tirx.AllocBuffer):
            if node.buffer not in buffers:
                return node
            hidden.append(node)
            return tirx.AttrStmt(0, key, len(hidden) - 1, tirx.Evaluate(0))
        if not buffers.intersection(node.alloc_buffers):
            return node
        hidden.append([each for each in node.alloc_buffers if each in buffers])
        shown = [each for each in node.alloc_buffers if each not in buffers]
        noted = {**node.annotations, key: len(hidden) - 1}
        return with_fields(node, alloc_buffers=shown, annotations=noted)

    def restore(node: Any) -> Any:
        if isinstance(node, tirx.AttrStmt):
            return hidden[int(node.value)] if node.attr_key == key else node
        if key not in node.annotations:
            return node
        annotations = dict(node.annotations)
        every = [*node.alloc_buffers, *hidden[int(annotations.pop(key))]]
        return with_fields(node, alloc_buffers=every, annotations=annotations)

    mod = with_functions(mod, lambda each: rewrite(each, (s_tir.SBlock, tirx.AllocBuffer), hide))
    mod = compact(mod)
    return with_functions(mod, lambda each: rewrite(each, (s_tir.SBlock, tirx.AttrStmt), restore))


def loads_and_stores(node: Any) -> list[Any]:
    """In the order in which they happen."""
    return nodes(node, (tvm.ir.TensorLoad, tirx.BufferStore))


def with_flat_indices(function: Any, edit: Callable[[Any, Any], Any]) -> Any:
    """`edit(buffer, index)` returns the index of each access to a flat buffer, or another."""

    def edited(access: Any) -> Any:
        if len(access.indices) != 1:
            return access
        buffer, (old,) = buffer_of(access), access.indices
        if (new := edit(buffer, old)).same_as(old):
            return access
        if isinstance(access, tirx.BufferStore):
            return tirx.BufferStore(buffer, access.value, [new])
        return tirx.BufferLoad(buffer, [new])

    return rewrite(function, (tvm.ir.TensorLoad, tirx.BufferStore), edited)


def veiled(expression: Any, name: str) -> Any:
    """The same value, in a form that a pass neither folds nor bounds."""
    var = tirx.Var(name, expression.ty)
    return tirx.Let(var, expression, var)


def is_veiled(expression: Any, name: str) -> bool:
    return isinstance(expression, tirx.Let) and expression.var.name == name


def as_written(function: Any, is_unfit: Callable[[bool, list[bool]], bool]) -> Any:
    """Takes `auto_copy` from each block that `is_unfit(it only copies, which loops have one turn)`.

    Such a block runs as its loops say. One with a tensor core's fragments cannot, and is left.
    """

    def plain(block: Any) -> Any:
        if "auto_copy" not in block.annotations:
            return block
        scopes = {region.source.scope() for region in (*block.reads, *block.writes)}
        units, body = [], block.body
        while isinstance(body, tirx.For):
            units.append(is_literal(body.extent, 1))
            body = body.body
        if any("." in each and each != "shared.dyn" for each in scopes):
            return block
        is_copy = isinstance(body, tirx.BufferStore) and isinstance(body.value, tvm.ir.TensorLoad)
        kept = {key: value for key, value in block.annotations.items() if key != "auto_copy"}
        return with_fields(block, annotations=kept) if is_unfit(is_copy, units) else block

    return rewrite(function, s_tir.SBlock, plain)


def with_a_new_thread_variable(launch: Any, extent: Any) -> Any:
    """The launch at that extent, with a variable that no copy of it has."""
    old, new = launch.node, tirx.Var(launch.node.var.name, launch.node.var.ty)
    axis = tirx.IterVar(old.dom, new, old.iter_type, old.thread_tag)
    return tirx.AttrStmt(axis, launch.attr_key, extent, with_values(launch.body, {old.var: new}))
