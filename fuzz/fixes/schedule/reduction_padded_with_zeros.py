"""pad_einsum pads a reduction's operands with zeros, and never asks whether zeros are neutral.

It accepts a maximum or a product as well as a sum of products, and then reduces over the padding.
"""

from typing import Any

import tvm
from tvm import tirx

from fuzz.fixes.kit import around
from fuzz.fixes.schedule._editing import add_guard, block_sref, realisation

ENTRY = "a0d73f"
FAULT = "src/s_tir/schedule/primitive/pad_einsum.cc", "ExtractEinsum"


def _is_zero_with_its_operands(term: Any) -> bool:
    if isinstance(term, tirx.Mul):
        return _is_zero_with_its_operands(term.a) and _is_zero_with_its_operands(term.b)
    return isinstance(term.value if isinstance(term, tirx.Cast) else term, tvm.ir.TensorLoad)


def _extents_to_keep(schedule: Any, block: Any, padding: list[int]) -> dict[int, Any]:
    """By the place of each axis that it reduces over, and that would grow."""
    stage = block_sref(schedule, block).stmt
    value = getattr(stage.body, "value", None)
    if isinstance(value, tirx.Add) and _is_zero_with_its_operands(value.b):
        return {}
    return {
        n: extent
        for n, (axis, factor) in enumerate(zip(stage.iter_vars, padding, strict=False))
        if axis.iter_type == axis.CommReduce and factor > 1
        if not isinstance(extent := axis.dom.extent, tirx.IntImm) or extent.value % factor
    }


@around("tvm.s_tir.schedule.schedule:Schedule.pad_einsum", when=_extents_to_keep)
def passing_over_the_padding(pad: Any, schedule: Any, block: Any, padding: list[int]) -> None:
    extents = _extents_to_keep(schedule, block, padding)
    pad(schedule, block, padding)
    values = realisation(sref := block_sref(schedule, block)).iter_values
    add_guard(schedule, sref, [values[n] < extent for n, extent in extents.items()])
