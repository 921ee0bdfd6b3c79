"""rfactor leaves the reduction's predicate on the block that makes the partial results.

A partial result with no terms is then never initialised, as with a factor above the extent, and
the last stage reads it. This repair waits for lowering: decompose_reduction, which dlight always
applies, drops the predicate from the initial store by itself.
"""

from typing import Any

from tvm import sym, tirx
from tvm.ir import Range
from tvm.s_tir import SBlockRealize

from fuzz.fixes.kit import before_pass, nodes, rewrite
from fuzz.fixes.schedule._editing import (
    block_with,
    clauses_of,
    conjunction,
    reduction_variables,
    substituted,
    variables_under,
)

ENTRY = "df1335"
FAULT = "src/s_tir/schedule/primitive/reduction.cc", "BaseBlockCreator::CreateBlock"


@before_pass("tvm.s_tir.transform:LowerInitBlock")
def guarding_only_the_terms(function: Any) -> Any:
    def edit(realize: Any) -> Any:
        block, clauses = realize.block, clauses_of(realize.predicate)
        if block.init is None or "_rf" not in block.name_hint or not clauses:
            return realize
        analyzer, reduced = sym.Analyzer(), reduction_variables(realize)
        for loop in nodes(function, tirx.For):
            analyzer.bind(loop.loop_var, Range.from_min_extent(loop.min, loop.extent), True)
        of_terms = [each for each in clauses if variables_under(each) & reduced]
        others = conjunction([each for each in clauses if not variables_under(each) & reduced])
        first = {each: tirx.const(0, each.ty.dtype) for each in reduced}
        with analyzer.constraint_scope(others):
            if all(analyzer.can_prove(substituted(each, first)) for each in of_terms):
                return realize
        body = tirx.IfThenElse(conjunction(of_terms), block.body, None)
        return SBlockRealize(realize.iter_values, others, block_with(block, body=body))

    return rewrite(function, SBlockRealize, edit)
