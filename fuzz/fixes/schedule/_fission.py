"""Gives a block loops of its own, for the primitives that take it to have them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tvm import tirx

from fuzz.fixes.schedule._editing import (
    in_sequence,
    loop_with,
    loops_around,
    replace_block,
    replace_statement,
    scope_sref,
    stages_in,
    substituted,
)


def buffers_of(*regions: Any) -> set[Any]:
    return {each.source for each in regions}


def handed_over_in_loops(sref: Any) -> tuple[set[Any], set[Any]]:
    """The buffers that the block takes from other blocks in its loops, and those that it gives."""
    block, loops = sref.stmt, loops_around(sref)
    blocks = [each.block for each, _ in stages_in(loops[0])] if loops else []
    others = [each for each in blocks if not each.same_as(block)]
    written = buffers_of(*(region for each in others for region in each.writes))
    read = buffers_of(*(region for each in others for region in each.reads))
    return buffers_of(*block.reads) & written, buffers_of(*block.writes) & read


@contextmanager
def alone_in(schedule: Any, sref: Any, loop: Any) -> Iterator[None]:
    """What precedes and follows the block under that loop moves to copies of the loops.

    That is undone if the primitive refuses.
    """
    block, scope = sref.stmt, scope_sref(sref)
    body = scope.stmt.body
    # The start of a decomposed reduction may run many times, so it stays with its update.
    updated = buffers_of(*block.reads) & buffers_of(*block.writes)

    def holds_it(statement: Any) -> bool:
        return any(each.block.same_as(block) for each, _ in stages_in(statement))

    def stays(statement: Any) -> bool:
        stages = [each.block for each, _ in stages_in(statement)]
        return bool(stages) and all(buffers_of(*each.writes) & updated for each in stages)

    def apart(statement: Any) -> tuple[list[Any], list[Any], list[Any]]:
        if isinstance(statement, tirx.For):
            before, own, after = apart(statement.body)
            kept = loop_with(statement, body=in_sequence(own))
            return _in_copy(statement, before), [kept], _in_copy(statement, after)
        if not isinstance(statement, tirx.SeqStmt):
            return [], [statement], []
        parts = [*statement.seq]
        n = next(n for n, each in enumerate(parts) if holds_it(each))
        before, own, after = apart(parts[n])
        moved = [each for each in parts[:n] if not stays(each)]
        return moved + before, [*filter(stays, parts[:n]), *own], after + parts[n + 1 :]

    before, own, after = apart(loop)
    replace_statement(schedule, scope, loop, in_sequence(before + own + after))
    try:
        yield
    except Exception:
        replace_block(schedule, scope, body=body)
        raise


def _in_copy(loop: Any, statements: list[Any]) -> list[Any]:
    if not statements:
        return []
    fresh = tirx.Var(loop.loop_var.name, loop.loop_var.ty)
    body = substituted(in_sequence(statements), {loop.loop_var: fresh})
    return [loop_with(loop, loop_var=fresh, body=body)]
