"""Tensor::Load knows an empty tensor only by its first extent.

It takes any other read of 0 bytes for a failure, so a module with such a constant cannot be loaded.
"""

from typing import Any

import tvm
from tvm import relax

from fuzz.fixes.kit import before_pass

ENTRY = "f0a99d"
FAULT = "include/tvm/runtime/tensor.h", "Tensor::Load"


def cannot_be_loaded(expr: Any) -> bool:
    is_tensor = isinstance(expr, tvm.ir.GenericConst) and isinstance(expr.value, tvm.runtime.Tensor)
    return is_tensor and 0 in tuple(expr.value.shape)[1:] and expr.value.shape[0] != 0


@before_pass("tvm.relax.transform.transform:LowerRuntimeBuiltin", of=relax.Function)
def stored_flat(function: Any) -> Any:
    found: list[Any] = []
    relax.analysis.post_order_visit(function, found.append)
    if not any(map(cannot_be_loaded, found)):
        return function

    @relax.expr_functor.mutator
    class Flattener(relax.PyExprMutator):  # type: ignore[misc]
        def visit_generic_const_(self, constant: Any) -> Any:
            if not cannot_be_loaded(constant):
                return constant
            flat = relax.const(constant.value.numpy().reshape(0), str(constant.ty.dtype))
            # `relax.op.reshape` would read each 0 as "the operand's extent".
            reshape = tvm.ir.Op.get("relax.reshape")
            return self.builder_.emit(relax.Call(reshape, [flat, constant.ty.shape]))

    return Flattener().visit_expr(function)
