"""dlight cannot schedule the kernels that DataflowUseInplaceCalls makes.

Each reads the buffer that it writes, so `bind` does not take it for a complete block, though every
element depends only on itself.
"""

from typing import Any

from tvm import s_tir, tirx

from fuzz.fixes.dlight._rules import long_axes, reads_from, top_blocks, with_a_kernel_per_nest
from fuzz.fixes.kit import around
from fuzz.fixes.tir._sblocks import is_literally

ENTRY = "b16cad"
FAULT = "python/tvm/s_tir/dlight/gpu/fallback.py", "Fallback.apply"


def _updates_each_element(block: Any) -> bool:
    own = reads_from(block, [block])
    if not own or block.init is not None or not isinstance(block.body, tirx.BufferStore):
        return False
    (write,) = block.writes
    is_spatial = all(axis.iter_type == axis.DataPar for axis in block.iter_vars)
    return (
        is_spatial
        and {axis.var for axis in long_axes(block)} <= set(block.body.indices)
        and all(
            is_literally(extent, 1)
            or (read.min.same_as(written.min) and is_literally(read.extent, 1))
            for region in own
            for read, written, extent in zip(
                region.region, write.region, block.body.buffer.shape, strict=True
            )
        )
    )


def _is_in_place(rule: Any, func: Any, target: Any, *_: Any) -> bool:
    updates = [each for each in top_blocks(func) if each.init is None and reads_from(each, [each])]
    return bool(
        updates and all(map(_updates_each_element, updates)) and rule.is_target_available(target)
    )


@around("tvm.s_tir.dlight.gpu.fallback:Fallback.apply", when=_is_in_place)
def bind_directly(_: Any, rule: Any, func: Any, target: Any, *rest: Any) -> Any:
    return s_tir.Schedule(with_a_kernel_per_nest(func, target))
