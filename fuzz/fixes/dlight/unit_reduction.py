"""dlight drops a reduction axis of extent 1, but keeps the block's initial value.

It then inlines the next block into both that and the update, so `matmul(a, b) + c` adds `c` twice,
or a later step crashes (apache/tvm#20036).
"""

from typing import Any

from tvm import s_tir, tirx

from fuzz.fixes.dlight._rules import FOLDED_REDUCTION
from fuzz.fixes.kit import around, nodes, rewrite
from fuzz.fixes.tir._sblocks import BufferRead, accessed_buffer, is_literally, sblock_with, sblocks

ENTRY = "fd957f"
FAULT = "src/s_tir/schedule/transform.cc", "NormalizePrimFunc"


def _unit_reductions(func: Any) -> list[Any]:
    """The buffers of those whose results another block reads."""
    blocks = nodes(func, sblocks.SBlock)
    return [
        block.init.buffer
        for block in blocks
        if _is_unit_reduction(block)
        and any(
            accessed_buffer(region).same_as(block.init.buffer)
            for other in blocks
            if not other.same_as(block)
            for region in other.reads
        )
    ]


def _is_unit_reduction(block: Any) -> bool:
    # A block within it may reduce over more axes.
    if not isinstance(block.init, tirx.BufferStore) or nodes(block.body, sblocks.SBlock):
        return False
    extents = [axis.dom.extent for axis in block.iter_vars if axis.iter_type == axis.CommReduce]
    return bool(extents) and all(is_literally(extent, 1) for extent in extents)


@around(
    "tvm.s_tir.dlight.base.transform:_apply_rules",
    when=lambda func, *_, **__: _unit_reductions(func),
)
def as_plain_computations(apply_rules: Any, func: Any, *rest: Any, **options: Any) -> Any:
    totals = set(_unit_reductions(func))

    def fold(block: Any) -> Any:
        if not (_is_unit_reduction(block) and block.init.buffer in totals):
            return block

        def initial(load: Any) -> Any:
            return block.init.value if accessed_buffer(load).same_as(block.init.buffer) else load

        return sblock_with(
            block,
            iter_vars=[tirx.IterVar(axis.dom, axis.var, axis.DataPar) for axis in block.iter_vars],
            body=rewrite(block.body, BufferRead, initial),
            init=None,
            annotations={**block.annotations, FOLDED_REDUCTION: 1},
        )

    return apply_rules(rewrite(func, sblocks.SBlock, fold), *rest, **options)


def _is_folded(schedule: Any, block: Any) -> bool:
    return (
        _is_still_there(schedule, block) and FOLDED_REDUCTION in _get(schedule, block).annotations
    )


def _get(schedule: Any, block: Any) -> Any:
    return schedule.get(schedule._normalize_block_arg(block))


def _is_still_there(schedule: Any, block: Any) -> bool:
    """Matmul also tries to inline blocks that it has inlined already."""
    try:
        return _get(schedule, block) is not None
    except Exception:
        return False


def _is_or_follows_folded(schedule: Any, block: Any) -> bool:
    blocks = [block, *schedule.get_producers(block)] if _is_still_there(schedule, block) else []
    return any(_is_folded(schedule, each) for each in blocks)


@around("tvm.s_tir:Schedule.compute_inline", when=_is_folded)
@around("tvm.s_tir:Schedule.reverse_compute_inline", when=_is_or_follows_folded)
def still_not_inlined(*_: Any, **__: Any) -> None:
    """TVM inlines neither a reduction nor anything that follows into it. Its rules rely on that."""
    raise s_tir.ScheduleError("The block is a reduction.")
