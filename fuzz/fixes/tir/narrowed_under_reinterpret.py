"""NarrowDataType narrows an int64 that has small values, even where its bits are reinterpreted."""

from typing import Any

import tvm

from fuzz.fixes.codegen._kernels import calls, constant_like, dtype_of, element_of
from fuzz.fixes.kit import before_pass, rewrite

ENTRY = "19e068"
FAULT = "src/tirx/transform/narrow_datatype.cc", "DataTypeVisitor"


@before_pass("tvm.tirx.transform:NarrowDataType")
def with_unknown_values(function: Any, *_: Any, **__: Any) -> Any:
    def edited(call: Any) -> Any:
        is_one = calls(call, "tirx.reinterpret") and dtype_of(call)
        if not (is_one and element_of(value := call.args[0]) == "int64"):
            return call
        # The pass finds no bounds for this.
        return tvm.tirx.reinterpret(
            dtype_of(call), tvm.tirx.BitwiseXor(value, constant_like(value, 0))
        )

    return rewrite(function, tvm.ir.Call, edited)
