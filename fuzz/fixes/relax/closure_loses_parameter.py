"""RemoveUnusedParameters, which FuseTIR runs, changes a function that a closure is made of.

It updates only direct calls, so the closure still names the old function, which the virtual machine
cannot find. ExpandTupleArguments and RemoveUnusedOutputs overlook closures too.
"""

from typing import Any

from tvm import relax

from fuzz.fixes.kit import around_pass
from fuzz.fixes.relax._bindings import bound_values, is_relax_call

ENTRY = "9856a0"
FAULT = "src/relax/transform/remove_unused_parameters.cc", "CallSiteMutator"


def enclosed(mod: Any) -> set[str]:
    """The private functions of which a closure is made."""
    functions = [each for each in mod.functions.values() if isinstance(each, relax.Function)]
    private = [each for each in functions if "global_symbol" not in each.attrs]
    if all("Primitive" in each.attrs for each in private):
        return set()
    return {
        call.args[0].name_hint
        for function in functions
        for call in bound_values(function).values()
        if is_relax_call(call, "make_closure") and "global_symbol" not in mod[call.args[0]].attrs
    }


def would_be_changed(mod: Any) -> bool:
    return any(_has_a_signature_to_simplify(mod[name]) for name in enclosed(mod))


def _has_a_signature_to_simplify(function: Any) -> bool:
    types = [function.ret_ty, *(each.ty for each in function.params)]
    has_a_tuple = any(isinstance(each, relax.TupleType) for each in types)
    return has_a_tuple or not {*function.params} <= {*relax.analysis.free_vars(function.body)}


@around_pass("tvm.relax.transform:FuseTIR", when=would_be_changed)
@around_pass("tvm.relax.transform:RemoveUnusedParameters", when=would_be_changed)
@around_pass("tvm.relax.transform:RemoveUnusedOutputs", when=would_be_changed)
@around_pass("tvm.relax.transform:ExpandTupleArguments", when=would_be_changed)
def as_if_public(run: Any, mod: Any) -> Any:
    names, shown = enclosed(mod), mod.clone()
    for name in names:
        shown[name] = mod[name].with_attr("global_symbol", name)
    result = run(shown).clone()
    for name in names:
        result[name] = result[name].without_attr("global_symbol")
    return result
