"""RemoveUnusedParameters passes a symbol as a shape, even where it is a parameter already.

FuseTIR runs that pass. So if a fused kernel takes one symbol as a number, and another as a shape,
the result defines the first twice and FuseTIR crashes.
"""

from typing import Any

import tvm
from tvm import relax

from fuzz.fixes.kit import before_pass
from fuzz.fixes.relax._bindings import bound_values, rebound

ENTRY = "21c607"
FAULT = "src/relax/transform/remove_unused_parameters.cc", "AnalyzeCallee"


@before_pass("tvm.relax.transform:FuseTIR", of=tvm.IRModule)
def with_numbers_as_shapes(mod: Any) -> Any:
    functions = {name: f for name, f in mod.functions.items() if isinstance(f, relax.Function)}
    mixed = {name: f for name, f in functions.items() if _takes_numbers_and_shapes(f)}
    if not mixed:
        return mod
    builder = relax.BlockBuilder(mod)

    def called(_: Any, call: Any) -> Any:
        old = mixed[call.op]
        parameters, arguments = [*old.params], [*call.args]
        for n, each in enumerate(old.params):
            if _is_number(each):
                parameters[n] = relax.Var(each.name, relax.ShapeType([each]))
                arguments[n] = relax.ShapeExpr([arguments[n]])
        new = relax.Function(parameters, old.body, old.ret_ty, old.is_pure, old.attrs)
        return builder.add_func(relax.utils.copy_with_new_vars(new), call.op.name_hint)(*arguments)

    for name, function in functions.items():
        if calls := [v for v, c in bound_values(function).items() if getattr(c, "op", 0) in mixed]:
            builder.update_func(name, rebound(function, dict.fromkeys(calls, called)))
    return relax.transform.DeadCodeElimination()(builder.get())


def _is_number(parameter: Any) -> bool:
    return isinstance(parameter.ty, tvm.ir.PrimType) and parameter.ty.dtype == "int64"


def _takes_numbers_and_shapes(function: Any) -> bool:
    has_shape = any(isinstance(each.ty, relax.ShapeType) for each in function.params)
    return has_shape and "Primitive" in function.attrs and any(map(_is_number, function.params))
