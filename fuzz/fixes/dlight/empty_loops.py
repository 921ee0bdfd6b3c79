"""GPU schedules assume that no loop is empty (apache/tvm#20278).

They fuse and split loops, which divides by their extents. Each of dlight's rules trips over that in
its own way, and so does DefaultGPUSchedule.
"""

from collections.abc import Iterator
from typing import Any

from tvm import s_tir, tirx

from fuzz.fixes.kit import around, before_pass, rewrite
from fuzz.fixes.tir._sblocks import (
    BufferRead,
    accessed_buffer,
    has_zero_extent,
    is_literally,
    sblock_with,
    sblocks,
)

ENTRY = "f37e00"
FAULT = "src/s_tir/schedule/primitive/loop_transformation.cc", "Fuse"


def _has_empty_loop(func: Any) -> bool:
    if "tirx.is_scheduled" in func.attrs or not isinstance(func.body, sblocks.SBlockRealize):
        return False
    return any(_is_empty(each) or _reduces_nothing(each) for each in _leaves(func.body.block.body))


def _trips_dlight(func: Any, *_: Any, **__: Any) -> bool:
    """dlight drops loops of one iteration, and a lone loop needs no fusing."""
    if not _has_empty_loop(func):
        return False
    first, *others = _leaves(func.body.block.body)
    loops = [axis for axis in first.iter_vars if not is_literally(axis.dom.extent, 1)]
    return bool(others) or len(loops) != 1 or first.init is not None


@around("tvm.s_tir.dlight.base.transform:_apply_rules", when=_trips_dlight)
def on_what_is_left(apply_rules: Any, func: Any, *rest: Any, **options: Any) -> Any:
    func = pruned(func)
    if "tirx.is_scheduled" in func.attrs:
        return [s_tir.Schedule(func)]
    return apply_rules(func, *rest, **options)


@before_pass("tvm.s_tir.transform:DefaultGPUSchedule")
def pruned(func: Any) -> Any:
    """An empty input need not mean an empty output: a reduction keeps its initial value."""
    if not _has_empty_loop(func):
        return func
    root = func.body.block
    body, allocated = _without(root.body, set()), list(root.alloc_buffers)
    # A producer whose readers have all gone would leave an allocation inside its kernel.
    # A block with no axes is opaque, and may use buffers that it does not declare.
    while all(
        block.iter_vars or isinstance(block.body, tirx.BufferStore) for block in _leaves(body)
    ):
        unread = set(allocated) - {
            accessed_buffer(r) for block in _leaves(body) for r in block.reads
        }
        body = _without(body, unread)
        unread -= {accessed_buffer(region) for block in _leaves(body) for region in block.writes}
        if not unread:
            break
        allocated = [buffer for buffer in allocated if buffer not in unread]
    if body is None:
        func, body = func.with_attr("tirx.is_scheduled", True), tirx.Evaluate(0)
    root = sblock_with(root, body=body, alloc_buffers=allocated)
    return func.with_body(sblocks.SBlockRealize([], True, root))


def _without(node: Any, unused: set[Any]) -> Any:
    """`node` less its empty loops and the blocks that write only `unused`; None for nothing."""
    if isinstance(node, tirx.SeqStmt):
        kept = [child for part in node.seq if (child := _without(part, unused)) is not None]
        return tirx.SeqStmt(kept) if kept[1:] else next(iter(kept), None)
    if isinstance(node, tirx.For):
        body = _without(node.body, unused)
        if body is None or _was_reduced_over(node):
            return body
        return tirx.For(
            node.loop_var, node.min, node.extent, node.kind, body, node.thread_binding,
            node.annotations,
        )  # fmt: skip
    if not isinstance(node, sblocks.SBlockRealize):
        return node
    block, values = node.block, list(node.iter_values)
    if _is_empty(block) or (block.writes and {accessed_buffer(r) for r in block.writes} <= unused):
        return None
    if _reduces_nothing(block):
        spatial = [n for n, axis in enumerate(block.iter_vars) if axis.iter_type == axis.DataPar]
        axes, values = [block.iter_vars[n] for n in spatial], [values[n] for n in spatial]
        block = sblock_with(block, iter_vars=axes, reads=[], body=block.init, init=None)
    return sblocks.SBlockRealize(values, node.predicate, _without_dead_loads(block))


def _without_dead_loads(block: Any) -> Any:
    """A concatenation or a padding names its empty operands in branches that are never taken."""
    reads = [region for region in block.reads if not has_zero_extent(accessed_buffer(region).shape)]
    if len(reads) == len(block.reads):
        return block

    def replace(load: Any) -> Any:
        buffer = accessed_buffer(load)
        return tirx.const(0, buffer.dtype) if has_zero_extent(buffer.shape) else load

    body = rewrite(block.body, BufferRead, replace)
    return sblock_with(block, reads=reads, body=body)


def _leaves(node: Any) -> Iterator[Any]:
    if isinstance(node, tirx.SeqStmt):
        for part in node.seq:
            yield from _leaves(part)
    elif isinstance(node, tirx.For):
        yield from _leaves(node.body)
    elif isinstance(node, sblocks.SBlockRealize):
        yield node.block


def _was_reduced_over(loop: Any) -> bool:
    """Whether `loop` is a reduction axis of a block that is left with its initial value alone."""
    node = loop.body
    while isinstance(node, tirx.For):
        node = node.body
    if not isinstance(node, sblocks.SBlockRealize) or not _reduces_nothing(node.block):
        return False
    bindings = zip(node.block.iter_vars, node.iter_values, strict=True)
    return any(v.same_as(loop.loop_var) and axis.iter_type != axis.DataPar for axis, v in bindings)


def _is_empty(block: Any) -> bool:
    return bool(block.writes) and all(
        has_zero_extent(accessed_buffer(region).shape) for region in block.writes
    )


def _reduces_nothing(block: Any) -> bool:
    extents = [axis.dom.extent for axis in block.iter_vars if axis.iter_type == axis.CommReduce]
    return block.init is not None and has_zero_extent(extents)
