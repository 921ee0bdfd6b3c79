"""Transpose does not check for the None with which `normalize_prim_func` turns a function down.

An opaque function such as index_put has no block named `root`, which RMSNorm takes for granted too.
"""

from typing import Any

from fuzz.fixes.dlight._rules import cannot_be_normalised, declines
from fuzz.fixes.tir._sblocks import sblocks

ENTRY = "a478ff"
FAULT = "python/tvm/s_tir/dlight/gpu/transpose.py", "Transpose.apply"


@declines("gpu.transpose:Transpose.apply")
def has_no_normal_form(rule: Any, func: Any, *_: Any) -> bool:
    return cannot_be_normalised(func)


@declines("gpu.rmsnorm:RMSNorm.apply")
def has_no_root(rule: Any, func: Any, *_: Any) -> bool:
    return not isinstance(func.body, sblocks.SBlockRealize) or func.body.block.name_hint != "root"
