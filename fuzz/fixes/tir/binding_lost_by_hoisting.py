"""HoistExpression deletes every binding that a hoisted condition uses, as if it had hoisted it too.

One that already stands outside the loop is not bound again, so its variable is left undefined.
"""

from typing import Any

from tvm import tirx

from fuzz.fixes.kit import nodes, redo_pass, rewrite
from fuzz.fixes.tir._statements import is_intrinsic, prim_functions, variables_in, with_functions

ENTRY = "0ff5da"
FAULT = "src/s_tir/transform/hoist_expression.cc", "ExpressionHoister::ExpressionHoister"

_PINNED = "pinned_binding"


@redo_pass("tvm.s_tir.transform:HoistExpression")
def with_those_pinned(result: Any, run: Any, mod: Any) -> Any:
    """As a call, such a binding stays where it is, and nothing is hoisted above it."""
    lost = (_bound_in(mod) - _bound_in(result)) & variables_in(*prim_functions(result).values())
    if not lost:
        return result

    def pinned(bind: Any) -> Any:
        if bind.var not in lost:
            return bind
        return tirx.Evaluate(tirx.call_extern("int32", _PINNED, bind.var, bind.value))

    def restored(statement: Any) -> Any:
        call = statement.value
        is_ours = is_intrinsic(call, "call_extern") and call.args[0].value == _PINNED
        return tirx.Bind(call.args[1], call.args[2]) if is_ours else statement

    result = run(with_functions(mod, lambda each: rewrite(each, tirx.Bind, pinned)))
    result = with_functions(result, lambda each: rewrite(each, tirx.Evaluate, restored))
    # Hoisting copies statements.
    return tirx.transform.ConvertSSA()(result)


def _bound_in(mod: Any) -> set[Any]:
    functions = prim_functions(mod).values()
    return {each.var for function in functions for each in nodes(function, tirx.Bind)}
