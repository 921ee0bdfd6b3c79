"""A call of a lifted closure loses its type when it is lowered.

So a function that takes its result refuses it.
"""

from typing import Any

from tvm import relax

from fuzz.fixes.kit import before_pass

ENTRY = "16f7f7"
FAULT = "src/relax/backend/vm/lower_runtime_builtin.cc", "InvokeClosure"


def is_typed_closure_call(expr: Any) -> bool:
    name = getattr(expr.op, "name", "") if isinstance(expr, relax.Call) else ""
    return name == "relax.invoke_closure" and not isinstance(expr.ty, relax.AnyType)


@before_pass("tvm.relax.transform.transform:LowerRuntimeBuiltin", of=relax.Function)
def with_the_type_restated(function: Any) -> Any:
    found: list[Any] = []
    relax.analysis.post_order_visit(function, found.append)
    if not any(map(is_typed_closure_call, found)):
        return function

    @relax.expr_functor.mutator
    class Restater(relax.PyExprMutator):  # type: ignore[misc]
        def visit_call_(self, call: Any) -> Any:
            new = self.visit_expr_post_order(call)
            return self.builder_.match_cast(new, call.ty) if is_typed_closure_call(call) else new

    return Restater().visit_expr(function)
