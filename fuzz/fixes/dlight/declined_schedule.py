"""LowBatchGEMV returns a half-made schedule for an outer reduction that it means to decline.

It gives up half way unless the weights are dequantised. The blocks that were not bound to threads
then run on the host, over device pointers.
"""

from typing import Any

from fuzz.fixes.kit import after, around

ENTRY = "414ffb"
FAULT = "python/tvm/s_tir/dlight/gpu/low_batch_gemv.py", "LowBatchGEMV.apply"


@around(
    "tvm.s_tir.dlight.gpu.low_batch_gemv:LowBatchGEMV.sch_outer_reduction",
    when=lambda rule, schedule, target, block, dequantize_block, *_: dequantize_block is None,
)
def give_up(_: Any, rule: Any, *arguments: Any) -> None:
    rule.has_given_up = True


@after("tvm.s_tir.dlight.gpu.low_batch_gemv:LowBatchGEMV.apply")
def decline(schedule: Any, rule: Any, *_: Any, **__: Any) -> Any:
    return None if vars(rule).pop("has_given_up", False) else schedule
