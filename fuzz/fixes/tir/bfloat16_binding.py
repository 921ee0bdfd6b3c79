"""BF16ComputeLegalize promotes a bound value to float32, but gives its variable the old dtype.

Nor does it legalise what is inside the value. The reducer of argmin binds such values.
FP8ComputeLegalize shares the code.
"""

from typing import Any

import tvm
import tvm_ffi
from tvm import tirx

from fuzz.fixes.codegen._kernels import all_of, dtype_of, element_of, emulates_bfloat16, replace_in
from fuzz.fixes.kit import before_pass

ENTRY = "cadcac"
FAULT = "src/tirx/transform/unsupported_dtype_legalize.cc", "ComputeLegalizer::VisitStmt_(BindNode)"


@before_pass("tvm.tirx.transform:BF16ComputeLegalize")
def of_bfloat16(func: Any) -> Any:
    return _in_buffers(func, "bfloat16") if emulates_bfloat16(func) else func


@before_pass("tvm.tirx.transform:FP8ComputeLegalize")
def of_float8(func: Any, *_: Any) -> Any:
    return _in_buffers(func, "float8")


def _in_buffers(func: Any, emulated: str) -> Any:
    """The pass promotes a local buffer as it should."""
    values: dict[Any, Any] = {}

    def has_one(value: Any) -> bool:
        return any(element_of(each).startswith(emulated) for each in all_of(value, tvm.ir.Expr))

    def bind(node: Any) -> Any:
        if not (dtype_of(node.var) and has_one(node.value)):
            return node
        if not all_of(node.value, (tvm.ir.TensorLoad, tvm.ir.Call)):
            values[node.var] = node.value
            return tirx.Evaluate(0)
        cell = tirx.decl_buffer((1,), dtype_of(node.var), node.var.name, scope="local")
        values[node.var] = tirx.BufferLoad(cell, [0])
        return tirx.SeqStmt([tirx.AllocBuffer(cell), tirx.BufferStore(cell, node.value, [0])])

    def let(node: Any) -> Any:
        if not has_one(node.value):
            return node
        inlined = tirx.Var, lambda var: node.value if var.same_as(node.var) else var
        return tvm_ffi.structural_map(node.body, inlined)

    if not any(has_one(each.value) for each in all_of(func.body, (tirx.Bind, tirx.Let))):
        return func
    uses = tirx.Var, lambda var: values.get(var, var)
    return replace_in(func, (tirx.Bind, bind), (tirx.Let, let), uses)
