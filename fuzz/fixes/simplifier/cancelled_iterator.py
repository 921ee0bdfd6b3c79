"""Where an iterator cancels out of a sum, as in `i - i`, the iterator analysis scales it by 0.

So it does in a product with a variable that is only ever 0. It then divides by that scale.
CompactBufferAllocation asks it about indices that are not simplified yet.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import tvm
import tvm_ffi
from tvm import sym, tirx

from fuzz.fixes.kit import around, before_pass, buffer_of, rewrite
from fuzz.fixes.simplifier._hiding import parts_in, scaled_terms
from fuzz.fixes.tir._statements import allocated_buffers, loop_analyzer, variables_in

ENTRY = "1e6879"
FAULT = "src/sym/iter_affine_map.cc", "IterMapRewriter::AddToLhs"

_SPLITS = tirx.Var, tirx.FloorDiv, tirx.FloorMod


@before_pass("tvm.s_tir.transform:CompactBufferAllocation")
def in_accesses(function: Any, *_: Any) -> Any:
    compacted, analyzer = set(allocated_buffers(function)), cache(lambda: loop_analyzer(function))

    def edited(access: Any) -> Any:
        if buffer_of(access) not in compacted:
            return access
        if not (indices := _cancelled(access.indices, analyzer)):
            return access
        if isinstance(access, tirx.BufferStore):
            return tirx.BufferStore(access.buffer, access.value, indices)
        return tirx.BufferLoad(access.source, indices)

    accesses = tvm.ir.TensorLoad, tirx.BufferStore
    return rewrite(function, accesses, edited) if compacted else function


def _asked_without(indices: Any, input_iters: Any, *_: Any, **__: Any) -> list[Any]:
    def analyzer() -> Any:
        made = sym.Analyzer()
        for variable, extent in input_iters.items():
            made.bind(variable, extent)
        return made

    return _cancelled(tvm_ffi.Array(indices), analyzer)


@around("tvm.sym.iter_affine_map:iter_map_simplify", when=_asked_without)
def in_a_question(simplify: Any, indices: Any, input_iters: Any, *rest: Any, **options: Any) -> Any:
    # From the start, since what is left may need another fix.
    return sym.iter_map_simplify(
        _asked_without(indices, input_iters), input_iters, *rest, **options
    )


def _is_taken_for_its_remainder(indices: Any, input_iters: Any, *_: Any, **__: Any) -> bool:
    """In `i % 16 - i`, where `i` has 16 values and does not start at 0."""

    def is_whole(term: Any, terms: list[Any]) -> bool:
        extent = input_iters[term.a].extent if term.a in input_iters else None
        is_covered = extent is not None and sym.Analyzer().can_prove(extent <= term.b)
        return bool(is_covered and any(term.a.same_as(each) for each in terms))

    sums = parts_in(tvm_ffi.Array(indices), (tirx.Add, tirx.Sub))
    for terms in ([term for term, _ in scaled_terms(total)] for total in sums):
        if any(isinstance(each, tirx.FloorMod) and is_whole(each, terms) for each in terms):
            return True
    return False


@around("tvm.sym.iter_affine_map:iter_map_simplify", when=_is_taken_for_its_remainder)
def left_as_it_is(simplify: Any, indices: Any, *_: Any, **__: Any) -> Any:
    return tvm_ffi.Array(indices)


def _cancelled(indices: Any, analyzer: Callable[[], Any]) -> list[Any]:
    """Empty if nothing cancels."""

    def is_same(a: Any, b: Any) -> bool:
        if not (isinstance(a, _SPLITS) and isinstance(b, _SPLITS)):
            return False
        # With its range, `i % 8` may be the whole of `i`.
        return bool(variables_in(a) & variables_in(b) and analyzer().can_prove_equal(a, b))

    def without_them(total: Any) -> Any:
        terms = [*scaled_terms(total)]
        gone = [
            term
            for term, scale in terms
            if scale < 0 and isinstance(term, _SPLITS)
            if sum(n for each, n in terms if each is term or is_same(each, term)) == 0
        ]
        # What is left of a part that has cancelled.
        is_constant = all(isinstance(term, tirx.IntImm) for term, _ in terms)
        if not (gone or is_constant):
            return total
        rest = tirx.const(0, total.ty.dtype)
        for term, scale in terms:
            if not any(is_same(term, each) for each in gone):
                rest = rest + term * scale if scale > 0 else rest - term * -scale
        return rest

    def folded(product: Any) -> Any:
        factors = product.a, product.b
        if any(isinstance(each, tirx.IntImm) and each.value for each in factors):
            return product
        is_zero = any(analyzer().can_prove(each == 0) for each in factors)
        return tirx.const(0, product.ty.dtype) if is_zero else product

    def edit(node: Any) -> Any:
        # An analyser binds the variable of a Let once, and cannot be asked about it again.
        if str(node.ty.dtype) not in ("int32", "int64") or parts_in(node, tirx.Let):
            return node
        return folded(node) if isinstance(node, tirx.Mul) else without_them(node)

    edited = [rewrite(each, (tirx.Add, tirx.Sub, tirx.Mul), edit) for each in indices]
    return [] if all(a.same_as(b) for a, b in zip(edited, indices, strict=True)) else edited
