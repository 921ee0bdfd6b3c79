"""A rewrite by pattern rebuilds a branch with no function around it, and so forgets its symbols.

The branch's result then has no shape, and the operators that read it are never legalised.
"""

from typing import Any

import tvm
from tvm import relax

from fuzz.fixes.kit import around
from fuzz.fixes.relax._bindings import bound_values, rebound

ENTRY = "a600dc"
FAULT = "src/relax/ir/dataflow_expr_rewriter.cc", "PatternMatchingMutator"


def _symbolic_branches(function: Any) -> list[Any]:
    if not isinstance(function, relax.Function):
        return []
    branches = (var for var, value in bound_values(function).items() if isinstance(value, relax.If))
    return [each for each in branches if relax.analysis.tir_vars_in_type(each.ty)]


def _with_types_kept(function: Any) -> Any:
    def cast(builder: Any, branch: Any) -> Any:
        result = builder.emit(branch)
        # The rewriter first removes each cast that changes nothing.
        vague = builder.match_cast(result, relax.analysis.erase_to_well_defined(result.ty))
        return builder.match_cast(vague, result.ty)

    return rebound(function, dict.fromkeys(_symbolic_branches(function), cast))


def _has_one(_: Any, given: Any) -> bool:
    functions = given.functions.values() if isinstance(given, tvm.IRModule) else [given]
    return any(map(_symbolic_branches, functions))


@around("tvm.relax.dpl.rewrite:PatternMatchingRewriter.__call__", when=_has_one)
def with_a_cast_after_it(rewrite: Any, rewriter: Any, given: Any) -> Any:
    if not isinstance(given, tvm.IRModule):
        return rewrite(rewriter, _with_types_kept(given))
    mod = given.clone()
    for name, function in given.functions_items():
        mod[name] = _with_types_kept(function)
    return rewrite(rewriter, mod)
