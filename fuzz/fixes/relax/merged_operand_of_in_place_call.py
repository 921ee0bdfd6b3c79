"""EliminateCommonSubexpr merges two equal tensors, even where an in-place call overwrites one."""

from typing import Any

from tvm import relax

from fuzz.fixes.kit import around_pass
from fuzz.fixes.relax._bindings import bound_values, call_on, is_relax_call, rebound

ENTRY = "81a1b1"
FAULT = "src/relax/transform/eliminate_common_subexpr.cc", "CommonSubexprEliminator::VisitBinding"


def _overwritten(mod: Any) -> dict[Any, dict[Any, Any]]:
    """For each function that has any, the variables that are overwritten, with their calls."""
    found: dict[Any, dict[Any, Any]] = {}
    for name, function in mod.functions_items():
        values = bound_values(function) if isinstance(function, relax.Function) else {}
        for call in (each for each in values.values() if is_relax_call(each, "call_tir_inplace")):
            operands = (call.args[1].fields[n] for n in call.attrs.inplace_indices if n >= 0)
            for each in operands:
                if isinstance(values.get(each), relax.Call):
                    found.setdefault(name, {})[each] = values[each]
    return found


@around_pass("tvm.relax.transform:EliminateCommonSubexpr", when=_overwritten)
def with_those_kept_apart(run: Any, mod: Any) -> Any:
    def unlike_any_other(number: int) -> Any:
        name = f"kept_apart_{number}"
        return lambda _, call: relax.op.call_pure_packed(name, *call.args, ty_args=call.ty)

    def as_it_was(call: Any) -> Any:
        return lambda _, hidden: call_on(call, *hidden.args[1:])

    mod, calls = mod.clone(), _overwritten(mod)
    for name, own in calls.items():
        mod[name] = rebound(mod[name], {var: unlike_any_other(n) for n, var in enumerate(own)})
    mod = run(mod).clone()
    for name, own in calls.items():
        mod[name] = rebound(mod[name], {var: as_it_was(call) for var, call in own.items()})
    return mod
