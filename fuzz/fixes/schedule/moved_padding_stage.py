"""reverse_compute_at keeps only those turns of a block that read what the producer writes.

When it moves a padding stage, the padding is never written.
"""

from typing import Any

import tvm
from tvm import sym, tirx
from tvm.s_tir import SBlockRealize

from fuzz.fixes.kit import after_in_place, nodes
from fuzz.fixes.schedule._editing import (
    block_sref,
    block_with,
    conjunction,
    in_sequence,
    loops_around,
    realisation,
    replace_statement,
    scope_sref,
    stages_in,
    substituted,
)
from fuzz.fixes.schedule._fission import buffers_of
from fuzz.fixes.tir._statements import is_intrinsic, is_literal

ENTRY = "abd3d4"
FAULT = "src/s_tir/schedule/primitive/compute_at.cc", "CalculateBlockVarDomain"


@after_in_place("tvm.s_tir.schedule.schedule:Schedule.reverse_compute_at")
def with_its_padding(
    result: None, schedule: Any, block: Any, loop: Any, *_: Any, **__: Any
) -> bool:
    """A copy of the block writes the padding, in the last turn of the loops."""
    sref, at = block_sref(schedule, block), schedule.get_sref(loop)
    moved = sref.stmt
    if not (outside := _reads_outside(moved, at.stmt)):
        return False
    outer = [*loops_around(at), at.stmt]
    axes = {each.var: tirx.Var(each.var.name, each.var.ty) for each in moved.iter_vars}
    turns = {var: tirx.Var(f"ax{n}", var.ty) for n, var in enumerate(axes)}
    copy = block_with(
        substituted(moved, axes),
        iter_vars=[tirx.IterVar(e.dom, axes[e.var], e.iter_type) for e in moved.iter_vars],
        name_hint=f"{moved.name_hint}_padding",
    )
    is_last = [each.loop_var == each.min + each.extent - 1 for each in outer]
    predicate = conjunction([*is_last, substituted(tirx.any(*outside), turns)])
    nest = SBlockRealize([*turns.values()], predicate, copy)
    for axis in reversed(moved.iter_vars):
        nest = tirx.For(turns[axis.var], axis.dom.min, axis.dom.extent, tirx.ForKind.SERIAL, nest)
    old = [*loops_around(sref), realisation(sref)][len(outer)]
    replace_statement(schedule, scope_sref(sref), old, in_sequence([old, nest]))
    return True


def _reads_outside(block: Any, loop: Any) -> list[Any]:
    """The ways in which its one read of what the loop makes can miss that buffer."""
    choices = [
        each for each in nodes(block.body, tvm.ir.Call) if is_intrinsic(each, "if_then_else")
    ]
    guarded = {load.source for each in choices for load in nodes(each, tvm.ir.TensorLoad)}
    if block.init is not None or not guarded:
        return []
    made = buffers_of(*(region for each, _ in stages_in(loop) for region in each.block.writes))
    reads = [each for each in block.reads if each.source in made]
    if len(reads) != 1 or reads[0].source not in guarded:
        return []
    if not all(is_literal(each.extent, 1) for each in reads[0].region):
        return []
    if not all(isinstance(each.dom.extent, tirx.IntImm) for each in block.iter_vars):
        return []
    analyzer, ways = sym.Analyzer(), []
    for axis in block.iter_vars:
        analyzer.bind(axis.var, axis.dom)
    for each, extent in zip(reads[0].region, reads[0].source.shape, strict=True):
        ways += [
            way
            for way in (each.min < 0, each.min >= extent)
            if not analyzer.can_prove(tirx.Not(way))
        ]
    return ways
