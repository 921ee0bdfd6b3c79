"""The RMSNorm rule assumes that only the last axis is reduced.

It fuses the other reduced axes into the loop that it binds to blockIdx.x.
"""

from typing import Any

from tvm import s_tir, tirx

from fuzz.fixes.kit import around, nodes

ENTRY = "19a1ef"
FAULT = "python/tvm/s_tir/dlight/gpu/rmsnorm.py", "RMSNorm.apply"


def _reduces_an_outer_axis(rule: Any, function: Any, *_: Any) -> bool:
    if not isinstance(function, tirx.PrimFunc):
        return False
    blocks = nodes(function, s_tir.SBlock)
    return any(map(s_tir.dlight.gpu.rmsnorm.identify_rsqrt_block, blocks)) and any(
        axis.iter_type == axis.CommReduce and not _is_one(axis.dom.extent)
        for block in blocks
        for axis in block.iter_vars[:-1]
    )


def _is_one(extent: Any) -> bool:
    return isinstance(extent, tirx.IntImm) and extent.value == 1


@around("tvm.s_tir.dlight.gpu.rmsnorm:RMSNorm.apply", when=_reduces_an_outer_axis)
def decline(*_: Any) -> None:
    return None
