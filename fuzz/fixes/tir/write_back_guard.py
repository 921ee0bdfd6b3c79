"""LowerCrossThreadReduction drops a guard of one clause from the store of the result.

It copies only the clauses that it finds under an `and`. A GEMV whose rows do not fill a block then
writes past its output, which the virtual machine's pooled allocator usually hides.
"""

from typing import Any

from tvm import tirx

from fuzz.fixes.kit import before_pass, nodes, rewrite
from fuzz.fixes.tir._sblocks import sblocks

ENTRY = "5289fb"
FAULT = "src/s_tir/transform/lower_cross_thread_reduction.cc", "TransformReductionBlock"


@before_pass("tvm.s_tir.transform:LowerCrossThreadReduction")
def with_two_clauses(func: Any) -> Any:
    """`p and p` means `p`, and the simplifier says so later."""

    def double(realize: Any) -> Any:
        guard = realize.predicate
        if realize.block.init is None or isinstance(guard, tirx.And | tirx.IntImm):
            return realize
        reduced = {
            variable
            for axis, value in zip(realize.block.iter_vars, realize.iter_values, strict=True)
            if axis.iter_type == axis.CommReduce
            for variable in tirx.analysis.undefined_vars(value)
        }
        loops = nodes(func, tirx.For)
        threads = {loop.loop_var for loop in loops if loop.thread_binding is not None}
        # The store rightly has no clause about a reduction's loops.
        if not reduced & threads or reduced & set(tirx.analysis.undefined_vars(guard)):
            return realize
        return sblocks.SBlockRealize(realize.iter_values, tirx.And(guard, guard), realize.block)

    return rewrite(func, sblocks.SBlockRealize, double)
