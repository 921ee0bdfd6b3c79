"""reverse_compute_at gives a consumer the bounding box of what its producer writes under the loop.

The box ignores the producer's predicate, and the gaps that fused or reordered loops leave. So a
write-back copies elements that its thread never computed, over those of another.
"""

import functools
import math
import operator
from typing import Any

import numpy as np
import tvm_ffi
from tvm import tirx
from tvm.s_tir import SBlockRealize

from fuzz.fixes.kit import after_in_place
from fuzz.fixes.schedule._editing import (
    block_sref,
    clauses_of,
    conjunction,
    loops_around,
    realisation,
    reduction_variables,
    replace_statement,
    scope_sref,
    stages_in,
    substituted,
    variables_under,
)

ENTRY = "3fbb94"
FAULT = "src/s_tir/schedule/primitive/compute_at.cc", "CalculateProvidedRequiredRegions"

# The two are compared at this many turns of the outer loops, and on tiles up to this size.
_MOST_TURNS, _LARGEST_TILE = 64, 2**14
_OPERATIONS: dict[str, Any] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "And": operator.and_,
    "FloorDiv": np.floor_divide,
    "FloorMod": np.mod,
    "Min": np.minimum,
    "Max": np.maximum,
    "LT": operator.lt,
    "LE": operator.le,
    "GT": operator.gt,
    "GE": operator.ge,
    "EQ": operator.eq,
    "NE": operator.ne,
    "Or": operator.or_,
}


@after_in_place("tvm.s_tir.schedule.schedule:Schedule.reverse_compute_at")
def in_its_producers_loops(
    result: None, schedule: Any, block: Any, loop: Any, *_: Any, **__: Any
) -> bool:
    sref, at = block_sref(schedule, block), schedule.get_sref(loop)
    outer = [*loops_around(at), at.stmt]
    moved, own = realisation(sref), loops_around(sref)[len(outer) :]
    if not (exact := _following_its_producer(moved.block, at.stmt)):
        return False
    try:
        if not _does_more(outer, (moved, own), exact):
            return False
    except LookupError:  # A symbolic size, a huge tile, or an unusual index.
        return False
    realize, loops = exact
    fresh = {each.loop_var: tirx.Var(f"ax{n}", each.loop_var.ty) for n, each in enumerate(loops)}
    values = [substituted(each, fresh) for each in realize.iter_values]
    nest = SBlockRealize(values, substituted(realize.predicate, fresh), moved.block)
    for each in reversed(loops):
        first, extent = substituted(each.min, fresh), substituted(each.extent, fresh)
        nest = tirx.For(fresh[each.loop_var], first, extent, tirx.ForKind.SERIAL, nest)
    replace_statement(schedule, scope_sref(sref), own[0] if own else moved, nest)
    return True


def _following_its_producer(block: Any, loop: Any) -> tuple[Any, list[Any]] | None:
    """For a block that takes one element of its producer for each of its own."""
    stages = [each for each in stages_in(loop.body) if not each[0].block.same_as(block)]
    links = [
        (read, write, producer, loops)
        for producer, loops in stages
        for write in producer.block.writes
        for read in block.reads
        if read.source.same_as(write.source)
    ]
    if not links or any(not each[0].same_as(links[0][0]) for each in links):
        return None
    # A reduction that has been decomposed ends with its update.
    read, write, producer, loops = links[-1]
    axes = [each.var for each in block.iter_vars if each.iter_type == each.DataPar]
    is_of_points = all(_is_one(each.extent) for each in (*read.region, *write.region))
    indices = [each.min for each in read.region]
    if not (is_of_points and len(indices) == len(block.iter_vars) and {*indices} == {*axes}):
        return None
    names = (each.var for each in producer.block.iter_vars)
    bindings = dict(zip(names, producer.iter_values, strict=True))
    written = [substituted(each.min, bindings) for each in write.region]
    by_axis = dict(zip(indices, written, strict=True))
    values = [by_axis[axis].astype(axis.ty.dtype) for axis in axes]
    reduced = reduction_variables(producer)
    clauses = [
        each for each in clauses_of(producer.predicate) if not variables_under(each) & reduced
    ]
    # The consumer may need less than its producer makes.
    sources = dict(zip(indices, (each.min for each in write.region), strict=True))
    made = {each.var: each.dom for each in producer.block.iter_vars}
    for axis, value in zip(block.iter_vars, values, strict=True):
        if not tvm_ffi.structural_equal(axis.dom, made.get(sources[axis.var])):
            clauses += [axis.dom.min <= value, value < axis.dom.min + axis.dom.extent]
    used = variables_under(*values, *clauses)
    realize = SBlockRealize(values, conjunction(clauses), block)
    return realize, [each for each in loops if each.loop_var in used]


def _is_one(extent: Any) -> bool:
    return isinstance(extent, tirx.IntImm) and extent.value == 1


def _does_more(outer: list[Any], stock: Any, exact: Any) -> bool:
    extents = [int(_value(each.extent, {})) for each in outer]
    count = math.prod(extents)
    # Evenly spaced turns could all fall at the same place in a row.
    drawn = np.random.default_rng(0).integers(count, size=_MOST_TURNS)
    turns = np.arange(count) if count <= _MOST_TURNS else np.append(drawn, count - 1)
    places = zip(outer, np.unravel_index(turns, extents), strict=True)
    at = {each.loop_var: (n + _value(each.min, {}))[:, None] for each, n in places}
    visits = functools.partial(_visits, at, len(turns))
    return not np.isin(visits(*stock), visits(*exact)).all()


def _visits(at: dict[Any, Any], turns: int, realize: Any, loops: list[Any]) -> Any:
    """A number for each pair of a turn and an element that the block visits in it."""
    sizes = [int(np.max(_value(each.extent, at))) for each in loops]
    if math.prod(sizes) > _LARGEST_TILE:
        raise LookupError
    at, runs = dict(at), np.ones((turns, math.prod(sizes)), bool)
    for each, n in zip(loops, np.indices(sizes).reshape(len(sizes), runs.shape[1]), strict=True):
        runs &= n < _value(each.extent, at)
        at[each.loop_var] = n + _value(each.min, at)
    numbers = np.arange(turns)[:, None] + np.zeros(runs.shape, int)
    for axis, value in zip(realize.block.iter_vars, realize.iter_values, strict=True):
        numbers = numbers * int(_value(axis.dom.extent, {})) + _value(value, at)
    return numbers[runs & np.asarray(_value(realize.predicate, at), bool)]


def _value(expression: Any, at: dict[Any, Any]) -> Any:
    if isinstance(expression, tirx.IntImm):
        return int(expression)
    if isinstance(expression, tirx.Var):
        return at[expression]
    if isinstance(expression, tirx.Cast):
        return _value(expression.value, at)
    operation = _OPERATIONS[type(expression).__name__]
    return operation(_value(expression.a, at), _value(expression.b, at))
