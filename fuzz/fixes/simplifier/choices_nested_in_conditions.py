"""The simplifier simplifies a choice's condition again as it enters each branch.

Where that condition holds another choice, each level takes six to eleven times as long as the last,
so a kernel with a dozen does not compile in a day.
"""

from typing import Any

import tvm
from tvm import tirx

from fuzz.fixes.codegen._kernels import dtype_of
from fuzz.fixes.kit import after_pass, before_pass, nodes, rewrite
from fuzz.fixes.tir._statements import is_intrinsic

ENTRY = "db6d6c"
FAULT = "src/sym/rewrite_simplify.cc", "RewriteSimplifier::Impl::EnterConstraint"

_HIDDEN, _CHOICES = "unsimplified_", (tirx.Select, tvm.ir.Call)
# These simplify their operands more than once as well.
_TESTS = tirx.LT, tirx.LE, tirx.GT, tirx.GE, tirx.EQ, tirx.NE, tirx.And, tirx.Or
# Fewer levels than this take no time to speak of.
_TOO_DEEP = 4


def _operands(node: Any) -> list[Any]:
    """The condition and the two values, or none if it is no choice."""
    if isinstance(node, tirx.Select):
        return [node.condition, node.true_value, node.false_value]
    return [*node.args] if is_intrinsic(node, "if_then_else") else []


def _nests(node: Any, levels: int) -> bool:
    conditions = (operands[0] for each in nodes(node, _CHOICES) if (operands := _operands(each)))
    return levels == 0 or any(_nests(each, levels - 1) for each in conditions)


# The first pass, since many that follow it simplify. RemoveAssume may come before it.
@before_pass("tvm.tirx.transform:RemoveAssume")
@before_pass("tvm.s_tir.transform:CanonicalizeLoop")
def choices_as_calls(function: Any) -> Any:
    def hidden(node: Any) -> Any:
        is_test = isinstance(node, _TESTS) and nodes(node, tvm.ir.Call)
        operands = [node.a, node.b] if is_test else _operands(node)
        name = _HIDDEN + (type(node).__name__ if is_test else "if_then_else")
        return tirx.call_pure_extern(dtype_of(node), name, *operands) if operands else node

    is_deep = _nests(function, _TOO_DEEP)
    return rewrite(function, (*_CHOICES, *_TESTS), hidden) if is_deep else function


@after_pass("tvm.tirx.transform:LowerIntrin")
def calls_as_choices(function: Any, *_: Any) -> Any:
    def revealed(call: Any) -> Any:
        name = str(call.args[0].value) if is_intrinsic(call, "call_pure_extern") else ""
        is_ours = name.startswith(_HIDDEN)
        return getattr(tirx, name.removeprefix(_HIDDEN))(*call.args[1:]) if is_ours else call

    return rewrite(function, tvm.ir.Call, revealed)
