"""LowerCrossThreadReduction overlooks a reduction whose guard mixes reduced and spatial loops.

rfactor of an uneven split makes such a guard. The block's bindings then do not count as affine, so
it gets no all-reduce, and every thread adds into one element.
"""

import functools
from typing import Any

from tvm import s_tir, tirx

from fuzz.fixes.kit import before_pass, nodes, rewrite
from fuzz.fixes.tir._statements import variables_in, with_fields

ENTRY = "ea0983"
FAULT = "src/s_tir/transform/lower_cross_thread_reduction.cc", "IsReductionBlock"


@before_pass("tvm.s_tir.transform:LowerCrossThreadReduction")
def guard_the_operand(function: Any) -> Any:
    def guarded(realize: Any) -> Any:
        block, update = realize.block, realize.block.body
        if not (isinstance(block.init, tirx.BufferStore) and isinstance(update, tirx.BufferStore)):
            return realize
        reduced, spatial = set[Any](), set[Any]()
        for axis, value in zip(block.iter_vars, realize.iter_values, strict=True):
            (reduced if axis.iter_type == axis.CommReduce else spatial).update(variables_in(value))
        kept, mixed = list[Any](), list[Any]()
        for clause in _clauses(realize.predicate):
            used = variables_in(clause)
            (mixed if used & reduced and used & spatial - reduced else kept).append(clause)
        if not (mixed and isinstance(update.value, tirx.Add | tirx.Mul | tirx.Max | tirx.Min)):
            return realize
        loops = nodes(function, tirx.For)
        if not any(each.thread_binding is not None and each.loop_var in reduced for each in loops):
            return realize
        operand = tirx.if_then_else(_all_of(mixed), update.value.b, block.init.value)
        total = type(update.value)(update.value.a, operand)
        body = tirx.BufferStore(update.buffer, total, update.indices)
        # What is left stays under an `and`, where the pass looks for the store's clauses.
        return s_tir.SBlockRealize(
            realize.iter_values,
            _all_of(kept * (2 if len(kept) == 1 else 1)),
            with_fields(block, body=body),
        )

    return rewrite(function, s_tir.SBlockRealize, guarded)


def _clauses(guard: Any) -> list[Any]:
    return [*_clauses(guard.a), *_clauses(guard.b)] if isinstance(guard, tirx.And) else [guard]


def _all_of(clauses: list[Any]) -> Any:
    return functools.reduce(tirx.And, clauses) if clauses else tirx.const(True)
