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
    if not any(map(relax.analysis.free_symbolic_vars, functions)):
        return result
    shown = mod.clone()
    for name, function in mod.functions_items():
        if isinstance(function, relax.Function) and "global_symbol" not in function.attrs:
            shown[name] = _matching_its_parameters(function)
    return run(shown)


def _matching_its_parameters(function: Any) -> Any:
    """Its body defines the symbols, so they are still defined wherever that goes."""
    signature = relax.utils.copy_with_new_vars(function)
    pairs = zip(function.params, signature.params, strict=True)
    matches = relax.BindingBlock([relax.MatchCast(old, new, old.ty) for old, new in pairs])
    body = relax.SeqExpr([matches, *function.body.blocks], function.body.body)
    return relax.Function(
        signature.params, body, signature.ret_ty, function.is_pure, function.attrs
    )
