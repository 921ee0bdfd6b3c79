"""The RMSNorm rule takes rows of symbolic length, though it keeps each row in registers.

The loop that it marks for vectorising then has a symbolic extent.
"""

from typing import Any

from tvm import tirx

from fuzz.fixes.codegen._kernels import all_of, calls
from fuzz.fixes.kit import around

ENTRY = "31a112"
FAULT = "python/tvm/s_tir/dlight/gpu/rmsnorm.py", "RMSNorm.apply"


def _has_symbolic_rows(_: Any, func: Any, *__: Any) -> bool:
    if not isinstance(func, tirx.PrimFunc):
        return False
    summed = (each for each in all_of(func.body, tirx.IterVar) if each.iter_type == each.CommReduce)
    if all(isinstance(each.dom.extent, tirx.IntImm) for each in summed):
        return False
    return any(calls(store.value, "tirx.rsqrt") for store in all_of(func.body, tirx.BufferStore))


@around("tvm.s_tir.dlight.gpu.rmsnorm:RMSNorm.apply", when=_has_symbolic_rows)
def left_to_the_next_rule(*_: Any) -> None:
    return None
