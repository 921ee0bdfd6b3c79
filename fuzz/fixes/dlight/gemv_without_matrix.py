"""GEMV assumes that one operand steps through memory along every axis.

It takes RoiAlign, whose reads are at computed positions, for a matrix-vector product, and then
finds no reduction loop. Nor does it find one where the reduction has a single term.
"""

from typing import Any

from tvm import tirx

from fuzz.fixes.dlight._rules import declines, dominant_axes, is_reducing, long_axes
from fuzz.fixes.kit import nodes

ENTRY = "8d91ef"
FAULT = "python/tvm/s_tir/dlight/analysis/gemv.py", "normalize"


@declines("analysis.gemv:normalize")
def leaves_out_an_axis(sch: Any, info: Any) -> bool:
    block = sch.get(info.block_rv)
    is_plain = not nodes(block.body, tirx.FloorDiv)
    is_left_out = not {axis.var for axis in long_axes(block)} <= set(dominant_axes(block))
    return is_left_out or (is_plain and not is_reducing(block))
