"""HoistIfThenElse copies a launch into both branches, and both keep one thread variable.

Where the condition tells something of its extent, the simplifier fails on the two ranges.
"""

from typing import Any

import tvm
from tvm import tirx

from fuzz.fixes.kit import around_pass, rewrite
from fuzz.fixes.tir._statements import (
    is_intrinsic,
    prim_functions,
    thread_launches,
    with_a_new_thread_variable,
    with_functions,
)

ENTRY = "29ad4c"
FAULT = "src/s_tir/transform/hoist_expression.cc", "ExpressionHoister::Hoist"

_HIDDEN = "hidden_extent"


def may_copy_a_symbolic_launch(mod: Any) -> bool:
    options = tvm.transform.PassContext.current().config.get("s_tir.HoistIfThenElse")
    launches = (each for kernel in prim_functions(mod).values() for each in thread_launches(kernel))
    is_on = bool(options and options.support_block_scope_hoisting)
    return is_on and not all(isinstance(each.value, tirx.IntImm) for each in launches)


def _extent_hidden(launch: Any) -> Any:
    if launch.attr_key != "thread_extent" or isinstance(launch.value, tirx.IntImm):
        return launch
    extent = tirx.call_pure_extern(launch.value.ty.dtype, _HIDDEN, launch.value)
    return tirx.AttrStmt(launch.node, launch.attr_key, extent, launch.body)


def _on_its_own(launch: Any) -> Any:
    """With its extent again, and a variable that no copy of it has."""
    call = launch.value
    if not (is_intrinsic(call, "call_pure_extern") and call.args[0].value == _HIDDEN):
        return launch
    return with_a_new_thread_variable(launch, call.args[1])


@around_pass("tvm.s_tir.transform:HoistIfThenElse", when=may_copy_a_symbolic_launch)
def with_one_range(run: Any, mod: Any) -> Any:
    mod = run(with_functions(mod, lambda each: rewrite(each, tirx.AttrStmt, _extent_hidden)))
    return with_functions(mod, lambda each: rewrite(each, tirx.AttrStmt, _on_its_own))
