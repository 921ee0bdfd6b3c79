"""RewriteDataflowReshape makes a view of a kernel that only copies, whatever is written in place.

An in-place call on the copy then overwrites the original, which may be the function's input.
"""

from typing import Any

from tvm import relax, tirx

from fuzz.fixes.kit import around_pass

ENTRY = "a46fbe"
FAULT = "src/relax/transform/rewrite_dataflow_reshape.cc", "DataflowReshapeRewriter"


def copies_that_must_stay(mod: Any) -> list[Any]:
    """Those whose result or source an in-place call writes to."""
    functions = [each for each in mod.functions.values() if isinstance(each, relax.Function)]
    bound = [pair for each in functions for pair in relax.analysis.get_var2val(each).items()]

    def calls_of(name: str) -> list[Any]:
        calls = [(var, value) for var, value in bound if isinstance(value, relax.Call)]
        return [(var, call) for var, call in calls if getattr(call.op, "name", "") == name]

    written = {
        call.args[1].fields[int(n)]
        for _, call in calls_of("relax.call_tir_inplace")
        for n in call.attrs.inplace_indices
        if int(n) >= 0
    }
    return [
        var
        for var, call in (calls_of("relax.call_tir") if written else ())
        if isinstance(var, relax.DataflowVar)
        and written & {var, *call.args[1].fields}
        and isinstance(mod[call.args[0]], tirx.PrimFunc)
        and relax.analysis.has_reshape_pattern(mod[call.args[0]])
    ]


@around_pass("tvm.relax.transform.transform:RewriteDataflowReshape", when=copies_that_must_stay)
def with_those_copies_kept(run: Any, mod: Any) -> Any:
    kept = set(copies_that_must_stay(mod))

    # The pass leaves alone what a dataflow block outputs.
    @relax.expr_functor.mutator
    class Exposer(relax.PyExprMutator):  # type: ignore[misc]
        def visit_dataflow_var_def_(self, var: Any) -> Any:
            return relax.Var(var.name, var.ty) if var in kept else var

    exposer = Exposer(mod)
    for name, function in mod.functions_items():
        if isinstance(function, relax.Function):
            exposer.builder_.update_func(name, exposer.visit_expr(function))
    return run(exposer.builder_.get())
