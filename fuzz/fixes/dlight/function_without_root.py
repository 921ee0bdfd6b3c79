"""Matmul raises an error for a function that has no root block, where other rules decline it.

It is the first of the default rules, so one host function, such as one that computes shapes, stops
the build.
"""

from typing import Any

from tvm import tirx

from fuzz.fixes.dlight._rules import declines
from fuzz.fixes.tir._sblocks import sblocks

ENTRY = "138698"
FAULT = "python/tvm/s_tir/dlight/gpu/matmul.py", "Matmul.apply"


@declines("gpu.matmul:Matmul.apply")
def has_no_root(rule: Any, func: Any, *_: Any) -> bool:
    return isinstance(func, tirx.PrimFunc) and not isinstance(func.body, sblocks.SBlockRealize)
