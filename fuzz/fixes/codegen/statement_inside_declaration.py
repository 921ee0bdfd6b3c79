"""The code generator prints a view's address, or a returned value, after it has begun their line.

One that needs statements of its own, as a remainder or a choice does, puts them mid-line.
"""

from typing import Any

import tvm
from tvm import tirx

from fuzz.fixes.codegen._kernels import all_of, before_codegen, calls, replace_in

ENTRY = "e6b8cf"
FAULT = "src/target/source/codegen_c.cc", "CodeGenC::VisitStmt_(DeclBufferNode)"


@before_codegen
def with_the_value_bound_first(kernel: Any) -> Any:
    def edited(statement: Any) -> Any:
        is_view = isinstance(statement, tirx.DeclBuffer)
        value = statement.data if is_view else statement.value
        if not any(map(_needs_a_statement, all_of(value, (tirx.Let, tvm.ir.Call)))):
            return statement
        var = tirx.Var("value", value.ty)
        rest = tirx.DeclBuffer(statement.buffer, data=var) if is_view else tirx.Return(var)
        return tirx.SeqStmt([tirx.Bind(var, value), rest])

    return replace_in(kernel, ((tirx.DeclBuffer, tirx.Return), edited))


def _needs_a_statement(part: Any) -> bool:
    return isinstance(part, tirx.Let) or any(
        calls(part, name) and isinstance(part.ty, tvm.ir.PrimType)
        for name in ("prim.if_then_else", "tirx.reinterpret")
    )
