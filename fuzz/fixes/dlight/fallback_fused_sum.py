"""Fallback decomposes reductions whose loops it has fused into bindings that are not affine.

That happens where a constant extent is fused with a symbolic sum, such as a pool's output length.
The first `decompose_reduction` makes the schedule notice, and the second is refused.
"""

from typing import Any

from tvm import tirx

from fuzz.fixes.dlight._rules import (
    cannot_be_normalised,
    has_constant_outside_sum,
    inlined_and_bound,
    is_reducing,
    long_extents,
    top_blocks,
)
from fuzz.fixes.kit import around

ENTRY = "57adce"
FAULT = "python/tvm/s_tir/dlight/gpu/fallback.py", "Fallback.apply"


def _has_such_a_second_reduction(rule: Any, func: Any, target: Any, *_: Any) -> bool:
    later = [*filter(is_reducing, top_blocks(func))][1:]
    extents = (long_extents(block, tirx.IterVar.DataPar) for block in later)
    return any(map(has_constant_outside_sum, extents)) and rule.is_target_available(target)


@around("tvm.s_tir.dlight.gpu.fallback:Fallback.apply", when=_has_such_a_second_reduction)
def not_decomposed(apply: Any, rule: Any, func: Any, target: Any, *rest: Any) -> Any:
    if cannot_be_normalised(func):
        return apply(rule, func, target, *rest)
    return inlined_and_bound(func, target)
