"""CombineParallelMatmul fails where weights or biases are constants and the rows are symbolic.

Its matcher finds an operand by its place among the variables that a binding uses. A constant is not
among them, so a symbol of the result's shape is taken for it.
"""

from typing import Any

from tvm import relax

from fuzz.fixes.kit import before_pass
from fuzz.fixes.relax._bindings import (
    bound_values,
    call_on,
    is_relax_call,
    parallel_matmuls,
    rebound,
)

ENTRY = "74ec45"
FAULT = "src/relax/ir/dataflow_block_rewriter.cc", "TryMatch"


@before_pass("tvm.relax.transform:CombineParallelMatmul", of=relax.Function)
def with_named_constants(function: Any, *_: Any, **__: Any) -> Any:
    def name(builder: Any, call: Any) -> Any:
        return call_on(call, call.args[0], builder.emit(call.args[1]))

    values = bound_values(function)
    unnamed = [
        variable
        for variable, call in values.items()
        if is_relax_call(call, "matmul", "add")
        and not isinstance(call.args[1], relax.Var)
        and (is_relax_call(call, "matmul") or is_relax_call(values.get(call.args[0]), "matmul"))
        and relax.analysis.tir_vars_in_type(call.ty)
    ]
    return rebound(function, dict.fromkeys(unnamed, name)) if parallel_matmuls(values) else function
