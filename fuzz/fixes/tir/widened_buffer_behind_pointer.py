"""Before sm_80, BF16ComputeLegalize makes a bfloat16 buffer float32, even if its address is taken.

TIRx's copies then step through it by elements of the wrong size.
"""

from typing import Any

import tvm
from tvm import tirx

from fuzz.fixes.kit import around_pass, nodes, rewrite
from fuzz.fixes.tir._statements import is_intrinsic, prim_functions, with_functions

ENTRY = "590af7"
FAULT = "src/tirx/transform/unsupported_dtype_legalize.cc", "ComputeLegalizePlanner::Plan"

_KEPT = "kept_as_bfloat16"


def has_such_a_pointer(mod: Any) -> bool:
    calls = (each for kernel in prim_functions(mod).values() for each in nodes(kernel, tvm.ir.Call))
    places = (each.args[0] for each in calls if is_intrinsic(each, "address_of"))
    return any(str(getattr(each.ty, "dtype", "")) == "bfloat16" for each in places)


def _with_an_opaque_use(allocation: Any) -> Any:
    if str(allocation.buffer.dtype) != "bfloat16":
        return allocation
    use = tirx.Evaluate(tirx.call_extern("int32", _KEPT, allocation.buffer.data))
    return tirx.SeqStmt([allocation, use])


def _without_it(statement: Any) -> Any:
    call = statement.value
    is_ours = is_intrinsic(call, "call_extern") and call.args[0].value == _KEPT
    return tirx.Evaluate(0) if is_ours else statement


@around_pass("tvm.tirx.transform:BF16ComputeLegalize", when=has_such_a_pointer)
def at_its_own_width(run: Any, mod: Any) -> Any:
    mod = with_functions(mod, lambda each: rewrite(each, tirx.AllocBuffer, _with_an_opaque_use))
    return with_functions(run(mod), lambda each: rewrite(each, tirx.Evaluate, _without_it))
