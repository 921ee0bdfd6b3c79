"""InlinePrivateFunctions binds a callee's parameters, but not the symbols of their shapes.

One that the body uses by itself, as in `R.ones([k])`, is then defined nowhere.
"""

from typing import Any

from tvm import relax

from fuzz.fixes.kit import redo_pass

ENTRY = "767f26"
FAULT = ("src/relax/transform/inline_functions.cc", "FunctionInliner::InlinedCall")


@redo_pass("tvm.relax.transform:InlinePrivateFunctions")
def with_symbols_matched(result: Any, run: Any, mod: Any) -> Any:
    functions = [each for each in result.functions.values() if isinstance(each, relax.Function)]
    lost = {var.name for each in functions for var in relax.analysis.free_symbolic_vars(each)}
    if not lost:
        return result
    shown = mod.clone()
    for name, function in mod.functions_items():
        if isinstance(function, relax.Function) and "global_symbol" not in function.attrs:
            shown[name] = _matching_its_parameters(function, lost)
    return run(shown)


def _matching_its_parameters(function: Any, lost: set[str]) -> Any:
    """Its body defines those symbols, so they are still defined wherever that goes."""
    fresh = zip(function.params, relax.utils.copy_with_new_vars(function).params, strict=True)
    matched = {
        old: new
        for old, new in fresh
        if any(var.name in lost for var in relax.analysis.tir_vars_in_type(old.ty))
    }
    matches = relax.BindingBlock(
        [relax.MatchCast(old, new, old.ty) for old, new in matched.items()]
    )
    body = relax.SeqExpr([matches, *function.body.blocks], function.body.body)
    parameters = [matched.get(each, each) for each in function.params]
    return relax.Function(parameters, body, function.ret_ty, function.is_pure, function.attrs)
