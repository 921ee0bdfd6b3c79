"""Ways to wrap dlight's rules, and questions about what they are given."""

import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from tvm import s_tir, sym, tirx
from tvm.s_tir import dlight

from fuzz.fixes.kit import around, nodes, rewrite
from fuzz.fixes.tir._sblocks import accessed_buffer, is_literally, sblock_with, sblocks

GEMV_SCHEDULE = "gpu.gemv:GEMV.sch_inner_reduction"
REDUCTION_LAYOUT = "gpu.reduction:Reduction._normalize"
# Marks a reduction over one element that has been made a plain computation.
FOLDED_REDUCTION = "folded_unit_reduction"
_Condition = Callable[..., object]


def declines(function: str) -> Callable[[_Condition], _Condition]:
    """Where the condition holds of its arguments, this function of dlight's says "not mine".

    The next rule then has its turn.
    """

    def decorate(condition: _Condition) -> _Condition:
        @around(f"tvm.s_tir.dlight.{function}", when=condition)
        @functools.wraps(condition)
        def decline(*_: Any, **__: Any) -> Any:
            return (None,) * 4 if function == REDUCTION_LAYOUT else None

        return condition

    return decorate


def top_blocks(func: Any) -> list[Any]:
    """The blocks directly under the root, in order."""

    def under(node: Any) -> list[Any]:
        if isinstance(node, tirx.SeqStmt):
            return [block for part in node.seq for block in under(part)]
        if isinstance(node, tirx.For):
            return under(node.body)
        return [node.block] if isinstance(node, sblocks.SBlockRealize) else []

    is_rooted = isinstance(func, tirx.PrimFunc) and isinstance(func.body, sblocks.SBlockRealize)
    return under(func.body.block.body) if is_rooted else []


def has_nested_blocks(func: Any) -> bool:
    return any(each.iter_vars and nodes(each.body, sblocks.SBlock) for each in top_blocks(func))


def long_axes(block: Any, kind: int | None = None) -> list[Any]:
    """Those of that kind whose extent is not 1."""
    axes = [axis for axis in block.iter_vars if kind in (None, axis.iter_type)]
    return [axis for axis in axes if not is_literally(axis.dom.extent, 1)]


def long_extents(block: Any, kind: int) -> list[Any]:
    return [axis.dom.extent for axis in long_axes(block, kind)]


def is_reducing(block: Any) -> bool:
    return bool(long_axes(block, tirx.IterVar.CommReduce))


def was_a_reduction(block: Any) -> bool:
    return block.init is not None or FOLDED_REDUCTION in block.annotations


def variables_of_region(region: Any) -> set[Any]:
    return {var for axis in region.region for var in nodes(axis.min, tirx.Var)}


def reads_from(consumer: Any, producers: Iterable[Any]) -> list[Any]:
    """The regions that a block reads of what those blocks write."""
    written = {accessed_buffer(region) for block in producers for region in block.writes}
    return [region for region in consumer.reads if accessed_buffer(region) in written]


def picks_one_row(consumer: Any, producer: Any) -> bool:
    """Whether it reads at a constant index along an axis that has others."""
    moving = {axis.var for axis in long_axes(consumer)}
    return any(
        moving.isdisjoint(nodes(axis.min, tirx.Var))
        and is_literally(axis.extent, 1)
        and not is_literally(extent, 1)
        for read in reads_from(consumer, [producer])
        for axis, extent in zip(read.region, accessed_buffer(read).shape, strict=True)
    )


def has_constant_outside_sum(extents: Sequence[Any]) -> bool:
    """Fused, 2 and n - 1 make 2 * n - 2, in which the iterator analysis finds no factor n - 1."""
    return any(
        isinstance(outer, tirx.IntImm) and isinstance(inner, tirx.Add | tirx.Sub)
        for n, outer in enumerate(extents)
        for inner in extents[n + 1 :]
    )


def matmul_groups(block: Any) -> list[list[Any]]:
    """The extents that Matmul fuses into each of its batch, rows, columns and depth."""
    matmul = dlight.gpu.matmul
    traits = matmul.detect_iter_traits(block)
    kinds = [kind for kind in matmul.IterKind if kind != matmul.IterKind.kIter_T]
    return [[t.extent for t in traits[-1] if t.kind == kind] for kind in kinds] if traits else []


def dominant_axes(block: Any) -> list[Any]:
    """The variables by which the read with the most of them steps through memory, slowest first."""
    access = sym.normalize_to_iter_sum(
        dlight.analysis.detect_dominant_read(block), {i.var: i.dom for i in block.iter_vars}
    )
    return [term.source.source for term in access.args]


def gemv_tile(sch: Any, target: Any, block: Any) -> int:
    """How many results GEMV gives to one block of threads."""
    extents = long_extents(sch.get(block), tirx.IterVar.DataPar)
    if not all(isinstance(extent, tirx.IntImm) for extent in extents):
        return 1
    return next((n for n in (16, 8, 4, 2) if n * 32 <= int(target.attrs["max_num_threads"])), 1)


def gemv_axes(sch: Any, block: Any) -> list[Any]:
    """The spatial axes in the order that GEMV has fused them in."""
    axes = long_axes(sch.get(block), tirx.IterVar.DataPar)
    (realize,) = nodes(sch.get(sch.get_loops(block)[-1]), sblocks.SBlockRealize)
    first, rows = realize.iter_values[0], sch.get(sch.get_loops(block)[1]).loop_var
    return axes[::-1] if isinstance(first, tirx.FloorMod) or first.same_as(rows) else axes


def inlined_stages(func: Any) -> list[Any]:
    """The blocks that GeneralReduction is left with, for a function that reduces."""
    if not any(map(is_reducing, top_blocks(func))):
        return []
    sch = s_tir.Schedule(func, error_render_level="none")
    left = dlight.try_inline_contiguous_spatial(sch, dlight.normalize_prim_func(sch))
    return [sch.get(each.block_rv) for each in left or ()]


@functools.lru_cache(maxsize=1)
def _normalised(func: Any) -> tuple[Any, Any]:
    sch = s_tir.Schedule(func, error_render_level="none")
    return sch, dlight.normalize_prim_func(sch)


def cannot_be_normalised(func: Any) -> bool:
    return _normalised(func)[1] is None


def around_transposition(func: Any) -> tuple[list[Any], Any, list[Any]]:
    """The block that Transpose would schedule, or None, between those before and after it."""
    sch, infos = _normalised(func)
    for n, info in reversed([*enumerate(infos or ())]):
        if dlight.gpu.Transpose().is_transpose(sch, info.block_rv):
            blocks = [sch.get(each.block_rv) for each in infos]
            return blocks[:n], blocks[n], blocks[n + 1 :]
        if not info.is_injective():
            break
    return [], None, []


def rms_norm_stages(func: Any) -> list[Any]:
    """The blocks that RMSNorm does not inline, for a function that it takes up."""
    rule, blocks = dlight.gpu.rmsnorm, top_blocks(func)
    if not any(map(rule.identify_rsqrt_block, blocks)):
        return []
    return [block for block in blocks if not rule.identify_cast_or_load_block(block)]


def on_threads(loops: Sequence[Any], body: Any, target: Any) -> Any:
    """A kernel with a thread for each iteration of these loops, which must be independent.

    It is for what the `bind` primitive cannot prove to be so.
    """
    dtype = str(loops[0].loop_var.ty.dtype) if loops else "int32"
    total, width = tirx.const(1, dtype), int(dlight.base.max_threads_per_block(target))
    for loop in loops:
        total = total * loop.extent
    width = max(1, min(width, total.value)) if isinstance(total, tirx.IntImm) else width
    block, thread = tirx.Var("block", dtype), tirx.Var("thread", dtype)
    index = rest = block * width + thread
    values = {}
    for loop in reversed(loops):
        value = rest if loop is loops[0] else rest % loop.extent
        values[loop.loop_var] = (loop.min + value).astype(loop.loop_var.ty.dtype)
        rest = rest // loop.extent
    body = rewrite(body, tirx.Var, lambda var: values.get(var, var))
    body = bound_loop(
        thread, tirx.const(width, dtype), "threadIdx.x", _only_if(index < total, body)
    )
    return bound_loop(block, (total + (width - 1)) // width, "blockIdx.x", body)


def _only_if(condition: Any, body: Any) -> Any:
    """As `split` does, it guards the block where there is one."""
    if isinstance(body, sblocks.SBlockRealize):
        return sblocks.SBlockRealize(
            body.iter_values, tirx.all(body.predicate, condition), body.block
        )
    if isinstance(body, tirx.For) and nodes(body, sblocks.SBlock):
        inner = _only_if(condition, body.body)
        return tirx.For(
            body.loop_var, body.min, body.extent, body.kind, inner, None, body.annotations
        )
    return tirx.IfThenElse(condition, body, None)


def thread_axis_of(node: Any) -> str:
    """Such as `blockIdx.x`, for a loop that is bound to one."""
    is_bound = isinstance(node, tirx.For) and node.thread_binding is not None
    return str(node.thread_binding.thread_tag) if is_bound else ""


def bound_loop(var: Any, extent: Any, axis: str, body: Any, annotations: Any = None) -> Any:
    thread = tirx.IterVar(None, tirx.Var("iter", var.ty), tirx.IterVar.ThreadIndex, axis)
    zero = tirx.const(0, var.ty.dtype)
    return tirx.For(var, zero, extent, tirx.ForKind.THREAD_BINDING, body, thread, annotations)


def with_a_kernel_per_nest(func: Any, target: Any) -> Any:
    """Each loop nest under the root gets a thread for each point of its leading spatial loops."""

    def kernel(nest: Any) -> Any:
        if isinstance(nest, tirx.SeqStmt):
            return tirx.SeqStmt([kernel(part) for part in nest.seq])
        loops, inner = [], nest
        while isinstance(inner, tirx.For):
            loops.append(inner)
            inner = inner.body
        if any(map(thread_axis_of, loops)) or not isinstance(inner, sblocks.SBlockRealize):
            return nest
        bindings = zip(inner.block.iter_vars, inner.iter_values, strict=True)
        spatial = {value for axis, value in bindings if axis.iter_type == axis.DataPar}
        leading = [*itertools.takewhile(lambda loop: loop.loop_var in spatial, loops)]
        return on_threads(leading, leading[-1].body if leading else nest, target)

    root = func.body.block
    root = sblock_with(root, body=kernel(root.body))
    return func.with_body(sblocks.SBlockRealize([], True, root))


def inlined_and_bound(func: Any, target: Any) -> Any:
    """A schedule as Fallback would make it, but with no iterator analysis."""
    sch = s_tir.Schedule(func)
    dlight.try_inline(sch, dlight.normalize_prim_func(sch))
    return s_tir.Schedule(with_a_kernel_per_nest(sch.mod["main"], target))


def reads_past_the_end(block: Any, read: Any) -> bool:
    """Whether it would, if nothing guarded it, as a padding of a constant shape does."""
    analyzer = sym.Analyzer()
    for axis in block.iter_vars:
        analyzer.bind(axis.var, axis.dom)
    lasts = [analyzer.const_int_bound(each.min).max_value for each in read.region]
    pairs = zip(lasts, accessed_buffer(read).shape, strict=True)
    return any(isinstance(n, tirx.IntImm) and int(n) <= last < 2**31 - 1 for last, n in pairs)
