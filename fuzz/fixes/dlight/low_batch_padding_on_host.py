"""LowBatchGEMV pads every operand that has the symbolic axis, and schedules the padding of one.

It misses a second one, as in a batched product, and one that follows another block. Those run on
the host, over device pointers.
"""

from typing import Any

from fuzz.fixes.kit import around

ENTRY = "4ffb-2"
FAULT = "python/tvm/s_tir/dlight/gpu/low_batch_gemv.py", "LowBatchGEMV.apply"


def _missed(sch: Any, block: Any, dequantize: Any, padding: Any) -> list[Any]:
    known = [sch.get(each) for each in (dequantize, padding) if each is not None]
    others = [p for p in sch.get_producers(block) if not any(map(sch.get(p).same_as, known))]
    return [each for each in others if sch.get(each).name_hint.endswith("_pad")]


@around(
    "tvm.s_tir.dlight.gpu.low_batch_gemv:LowBatchGEMV.sch_inner_reduction",
    when=lambda rule, sch, target, block, dequantize, padding, *_: _missed(
        sch, block, dequantize, padding
    ),
)
def inline_the_others(schedule: Any, rule: Any, sch: Any, target: Any, *rest: Any) -> Any:
    for padding in _missed(sch, *rest[:3]):
        sch.compute_inline(padding)
    return schedule(rule, sch, target, *rest)
