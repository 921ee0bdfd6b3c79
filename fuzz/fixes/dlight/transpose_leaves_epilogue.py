"""Transpose binds only its own block to threads.

The blocks that follow it run on the host, over device pointers.
"""

from typing import Any

from fuzz.fixes.dlight._rules import around_transposition
from fuzz.fixes.kit import after

ENTRY = "f69117"
FAULT = "python/tvm/s_tir/dlight/gpu/transpose.py", "Transpose.apply"


@after("tvm.s_tir.dlight.gpu.transpose:Transpose.apply")
def decline(schedule: Any, rule: Any, func: Any, *_: Any) -> Any:
    return None if schedule is not None and around_transposition(func)[2] else schedule
