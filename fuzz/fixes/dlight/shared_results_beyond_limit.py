"""GeneralReduction keeps a block's results in shared memory, however many they are.

Where the last stage's axes do not match the reduction's, as after a slice, one block of threads
computes the whole tensor. wav2vec2's positional convolution then needs three times what a card has.
"""

import math
from typing import Any

import tvm
from tvm import tirx

from fuzz.fixes.dlight._rules import thread_axis_of
from fuzz.fixes.kit import after, nodes
from fuzz.fixes.tir._sblocks import accessed_buffer, sblocks

ENTRY = "fcd73a"
FAULT = "python/tvm/s_tir/dlight/gpu/general_reduction.py", "GeneralReduction.apply"

# What a kernel may declare, on any card.
_STATIC_BYTES = 48 * 1024


@after("tvm.s_tir.dlight.gpu.general_reduction:GeneralReduction.apply")
def unless_they_do_not_fit(schedule: Any, *_: Any) -> Any:
    is_over = schedule is not None and _shared_bytes(schedule.mod["main"]) > _STATIC_BYTES
    return None if is_over else schedule


def _shared_bytes(func: Any) -> int:
    serial = {
        loop.loop_var: loop.extent.value
        for loop in nodes(func, tirx.For)
        if isinstance(loop.extent, tirx.IntImm) and not thread_axis_of(loop)
    }
    total = 0
    for each in nodes(func, sblocks.SBlockRealize):
        bindings = zip(each.block.iter_vars, each.iter_values, strict=True)
        spatial = (value for axis, value in bindings if axis.iter_type == axis.DataPar)
        turns = {variable for value in spatial for variable in nodes(value, tirx.Var)}
        results = math.prod(serial.get(variable, 1) for variable in turns)
        for buffer in map(accessed_buffer, each.block.writes):
            if buffer.scope() == "shared":
                total += results * tvm.DataType(str(buffer.dtype)).bits // 8
    return total
