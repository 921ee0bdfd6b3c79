"""Reads and edits the IR of a schedule in place, so that its handles stay good."""

from collections.abc import Iterator
from typing import Any

import tvm_ffi
from tvm import sym, tirx
from tvm.ir import Range

# Before 0.27 they are elsewhere, so the fixes that need these helpers stand down.
from tvm.s_tir import SBlock, SBlockRealize

from fuzz.fixes.kit import rewrite


def block_sref(schedule: Any, block: Any) -> Any:
    return schedule.get_sref(schedule.get_sblock(block) if isinstance(block, str) else block)


def scope_sref(sref: Any) -> Any:
    """That of the nearest block around it."""
    return sref.parent if isinstance(sref.parent.stmt, SBlock) else scope_sref(sref.parent)


def loops_around(sref: Any) -> list[Any]:
    """Within its scope, outermost first."""
    parent = sref.parent
    return [*loops_around(parent), parent.stmt] if isinstance(parent.stmt, tirx.For) else []


def stages_in(statement: Any, loops: tuple[Any, ...] = ()) -> Iterator[tuple[Any, tuple[Any, ...]]]:
    """Each outermost block's realisation, with the loops that lead to it."""
    if isinstance(statement, SBlockRealize):
        yield statement, loops
    elif isinstance(statement, tirx.For):
        yield from stages_in(statement.body, (*loops, statement))
    elif isinstance(statement, tirx.SeqStmt):
        for each in statement.seq:
            yield from stages_in(each, loops)


def realisation(sref: Any) -> Any:
    stages = stages_in(sref.parent.stmt.body)
    return next(each for each, _ in stages if each.block.same_as(sref.stmt))


def variables_under(*expressions: Any) -> set[Any]:
    found: set[Any] = set()
    tvm_ffi.structural_walk(tvm_ffi.Array(expressions), (tirx.Var, found.add))
    return found


def reduction_variables(realize: Any) -> set[Any]:
    """Those of the loops that it reduces over."""
    pairs = zip(realize.block.iter_vars, realize.iter_values, strict=True)
    return variables_under(*(value for axis, value in pairs if axis.iter_type == axis.CommReduce))


def clauses_of(predicate: Any) -> list[Any]:
    if isinstance(predicate, tirx.And):
        return clauses_of(predicate.a) + clauses_of(predicate.b)
    return [] if isinstance(predicate, tirx.IntImm) and predicate.value else [predicate]


def conjunction(clauses: list[Any]) -> Any:
    return tirx.all(*clauses) if clauses else tirx.const(True, "bool")


def substituted(expression: Any, values: dict[Any, Any]) -> Any:
    return rewrite(expression, tirx.Var, lambda each: values.get(each, each))


def block_with(block: Any, **changes: Any) -> Any:
    fields = "iter_vars reads writes name_hint body init alloc_buffers match_buffers annotations"
    return SBlock(**{name: getattr(block, name) for name in fields.split()} | changes)


def loop_with(loop: Any, **changes: Any) -> Any:
    fields = "loop_var min extent kind body thread_binding annotations step"
    return tirx.For(*(changes.get(name, getattr(loop, name)) for name in fields.split()))


def in_sequence(statements: list[Any]) -> Any:
    """Flat, as the primitives expect."""
    flat = [s for each in statements for s in getattr(each, "seq", [each])]
    return tirx.SeqStmt(flat) if flat[1:] else flat[0]


def replace_block(schedule: Any, sref: Any, **changes: Any) -> None:
    old = sref.stmt
    schedule.state.replace(sref, new := block_with(old, **changes), {old: new})


def replace_statement(schedule: Any, scope: Any, old: Any, new: Any) -> None:
    """One that lies in this scope, and in no block within it."""

    def edited(statement: Any) -> Any:
        if statement.same_as(old):
            return new
        if isinstance(statement, tirx.SeqStmt):
            parts = [edited(each) for each in statement.seq]
            is_same = all(a.same_as(b) for a, b in zip(parts, statement.seq, strict=True))
            return statement if is_same else in_sequence(parts)
        if isinstance(statement, tirx.For):
            body = edited(statement.body)
            return statement if body.same_as(statement.body) else loop_with(statement, body=body)
        return statement

    replace_block(schedule, scope, body=edited(scope.stmt.body))


def add_guard(schedule: Any, sref: Any, clauses: list[Any]) -> None:
    old = realisation(sref)
    predicate = conjunction([*clauses_of(old.predicate), *clauses])
    new = SBlockRealize(old.iter_values, predicate, old.block)
    replace_statement(schedule, scope_sref(sref), old, new)


def guard_the_copy(schedule: Any, sref: Any) -> bool:
    """Keeps a stage of one store within its buffers of constant shape. Says whether it had to."""
    realize, analyzer = realisation(sref), sym.Analyzer()
    for loop in (loops := [*loops_around(sref)]):
        analyzer.bind(loop.loop_var, Range.from_min_extent(loop.min, loop.extent))
    values = dict(zip((each.var for each in sref.stmt.iter_vars), realize.iter_values, strict=True))
    bounds = (
        bound
        for access in (*sref.stmt.reads, *sref.stmt.writes)
        for each, extent in zip(access.region, access.source.shape, strict=True)
        if isinstance(extent, tirx.IntImm)
        for bound in (substituted(each.min, values) >= 0, substituted(each.min, values) < extent)
    )
    own = {loop.loop_var for loop in loops}
    with analyzer.constraint_scope(realize.predicate):
        needed = [b for b in bounds if variables_under(b) <= own and not analyzer.can_prove(b)]
    if needed:
        add_guard(schedule, sref, needed)
    return bool(needed)
