"""NarrowDataType narrows an int64 that has small values, even where its bits are reinterpreted."""

from typing import Any

import tvm

from fuzz.fixes.codegen._kernels import calls, element_of
from fuzz.fixes.simplifier._hiding import hidden_from, parts_in

ENTRY = "19e068"
FAULT = "src/tirx/transform/narrow_datatype.cc", "DataTypeVisitor"


@hidden_from("tvm.tirx.transform:NarrowDataType")
def reinterpreted_int64(function: Any) -> list[Any]:
    found = (
        each for each in parts_in(function.body, tvm.ir.Call) if calls(each, "tirx.reinterpret")
    )
    operands = (each.args[0] for each in found if isinstance(each.ty, tvm.ir.PrimType))
    return [each for each in operands if element_of(each) == "int64"]
