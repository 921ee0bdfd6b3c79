"""Interval analysis tests the sign of a symbolic factor against an integer zero of its own type.

It is asked about every let, and fails on one that multiplies floats. The scale of a resize with a
symbolic size is such a factor.
"""

from typing import Any

import tvm
from tvm import tirx

from fuzz.fixes.simplifier._hiding import hidden_from, iterator_starts, iterators_in, parts_in

ENTRY = "abdc1f"
FAULT = "src/sym/int_set.cc", "Combine<tirx::Mul>"


@hidden_from("tvm.tirx.transform:StmtSimplify", "tvm.tirx.transform:LowerIntrin")
def scaled_by_a_symbol(function: Any) -> list[Any]:
    products = [
        product
        for let in parts_in(function.body, tirx.Bind)
        for product in parts_in(let.value, tirx.Mul)
        if "float" in str(product.ty.dtype) and not parts_in(product, tvm.ir.TensorLoad)
    ]
    starts = iterator_starts(function) if products else {}

    def is_symbolic(factor: Any) -> bool:
        return bool(parts_in(factor, tirx.Var)) and not iterators_in(factor, starts)

    def has_an_interval(factor: Any) -> bool:
        return any("int" in str(each.ty) for each in parts_in(factor, tirx.Var))

    return [
        each
        for each in products
        if (is_symbolic(each.a) and has_an_interval(each.b))
        or (is_symbolic(each.b) and has_an_interval(each.a))
    ]
