"""rfactor leaves the reduction's predicate on the block that makes the partial results.

A partial result with no terms is then never initialised, as with a factor above the extent, and
the last stage reads it. This repair waits for lowering: decompose_reduction, which dlight always
applies, drops the predicate from the initial store by itself.
"""

import bisect
from typing import Any

from tvm import sym, tirx
from tvm.ir import Range
from tvm.s_tir import SBlockRealize

from fuzz.fixes.kit import after_in_place, before_pass, nodes, rewrite
from fuzz.fixes.schedule._editing import (
    add_guard,
    block_sref,
    block_with,
    clauses_of,
    conjunction,
    realisation,
    reduction_variables,
    replace_block,
    substituted,
    variables_under,
)

ENTRY = "df1335"
FAULT = "src/s_tir/schedule/primitive/reduction.cc", "BaseBlockCreator::CreateBlock"

_WITH_TERMS, _CACHED = "partial_results_with_terms", "partial_results_cached"


@before_pass("tvm.s_tir.transform:LowerInitBlock")
def guarding_only_the_terms(function: Any) -> Any:
    def edit(realize: Any) -> Any:
        block, clauses = realize.block, clauses_of(realize.predicate)
        if block.init is None or "_rf" not in block.name_hint or not clauses:
            return realize
        # A cache has room only for those with terms.
        if _CACHED in block.annotations:
            return realize
        analyzer, reduced = sym.Analyzer(), reduction_variables(realize)
        for loop in nodes(function, tirx.For):
            analyzer.bind(loop.loop_var, Range.from_min_extent(loop.min, loop.extent), True)
        # A `fuse` of loops of one turn takes their variables out of the predicate.
        pairs = zip(block.iter_vars, realize.iter_values, strict=True)
        guards_no_axis = _WITH_TERMS in block.annotations and all(
            analyzer.can_prove(value < axis.dom.extent) for axis, value in pairs
        )
        telling = variables_under(realize.iter_values) if guards_no_axis else reduced
        of_terms = [each for each in clauses if variables_under(each) & telling]
        others = conjunction([each for each in clauses if not variables_under(each) & telling])
        first = {each: tirx.const(0, each.ty.dtype) for each in reduced}
        with analyzer.constraint_scope(others):
            if all(analyzer.can_prove(substituted(each, first)) for each in of_terms):
                return realize
        body = tirx.IfThenElse(conjunction(of_terms), block.body, None)
        return SBlockRealize(realize.iter_values, others, block_with(block, body=body))

    return rewrite(function, SBlockRealize, edit)


@after_in_place("tvm.s_tir.schedule.schedule:Schedule.cache_write")
def reading_only_what_is_copied(copy: Any, schedule: Any, block: Any, *_: Any, **__: Any) -> bool:
    """A cache's copy may follow the predicate, so the last stage passes over the empty ones."""
    sref = block_sref(schedule, block)
    if (count := sref.stmt.annotations.get(_WITH_TERMS)) is None:
        return False
    replace_block(schedule, sref, annotations={**sref.stmt.annotations, _CACHED: True})
    for last in map(schedule.get_sref, schedule.get_consumers(copy)):
        add_guard(schedule, last, _below(count, realisation(last)))
    return True


@after_in_place("tvm.s_tir.schedule.schedule:Schedule.decompose_reduction")
def reading_only_what_is_set(first: Any, schedule: Any, *_: Any, **__: Any) -> bool:
    """The initial store keeps a clause that has lost the reduction's variables."""
    sref = schedule.get_sref(first)
    readers = [*map(schedule.get_sref, schedule.get_consumers(first))]
    counts = [
        each.stmt.annotations[_WITH_TERMS]
        for each in readers
        if _WITH_TERMS in each.stmt.annotations
    ]
    guarded = variables_under((realize := realisation(sref)).predicate)
    # The guard of an uneven split has a variable that is not an axis by itself.
    if not (counts and guarded and guarded <= {*realize.iter_values}):
        return False
    for last in readers:
        if _WITH_TERMS not in last.stmt.annotations:
            add_guard(schedule, last, _below(counts[0], realisation(last)))
    return True


@after_in_place("tvm.s_tir.schedule.schedule:Schedule.rfactor")
def noting_how_many_have_terms(made: Any, schedule: Any, loop: Any, factor_axis: int) -> bool:
    realize = realisation(sref := schedule.get_sref(made))
    pairs = zip(sref.stmt.iter_vars, realize.iter_values, strict=True)
    index = sref.stmt.writes[0].region[factor_axis].min
    axis, factor = next((axis, value) for axis, value in pairs if axis.var.same_as(index))
    if not (isinstance(factor, tirx.Var) and isinstance(axis.dom.extent, tirx.IntImm)):
        return False
    analyzer = sym.Analyzer()

    def is_empty(n: int) -> bool:
        at = {each: tirx.const(0, each.ty.dtype) for each in reduction_variables(realize)}
        at[factor] = tirx.const(n, factor.ty.dtype)
        return bool(analyzer.can_prove(tirx.Not(substituted(realize.predicate, at))))

    count = bisect.bisect(range(int(axis.dom.extent)), False, key=is_empty)
    if count < int(axis.dom.extent):
        replace_block(schedule, sref, annotations={**sref.stmt.annotations, _WITH_TERMS: count})
    # The note alone changes nothing.
    return False


@before_pass("tvm.s_tir.transform:LowerCrossThreadReduction")
def reading_only_what_threads_store(function: Any) -> Any:
    """So does the store of a reduction across threads."""
    noted = [e for e in nodes(function, SBlockRealize) if _WITH_TERMS in e.block.annotations]
    if not noted:
        return function
    threads = {e.loop_var for e in nodes(function, tirx.For) if e.thread_binding is not None}
    counts = {
        each.block.writes[0].source: each.block.annotations[_WITH_TERMS]
        for each in noted
        if each.block.init is not None and reduction_variables(each) & threads
    }

    def guarded(realize: Any) -> Any:
        read = [counts[each.source] for each in realize.block.reads if each.source in counts]
        if not read or realize.block.init is None or realize.block.writes[0].source in counts:
            return realize
        predicate = conjunction([*clauses_of(realize.predicate), *_below(read[0], realize)])
        return SBlockRealize(realize.iter_values, predicate, realize.block)

    return rewrite(function, SBlockRealize, guarded)


def _below(count: int, last: Any) -> list[Any]:
    pairs = zip(last.block.iter_vars, last.iter_values, strict=True)
    return [value < count for axis, value in pairs if axis.iter_type == axis.CommReduce]
