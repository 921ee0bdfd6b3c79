"""TIRx's functions of tiles in registers fail on a region that no layout describes.

`Layout.slice` gives None for one, such as all but the last column, and that is not checked.
"""

from typing import Any

from tvm import tirx

from fuzz.fixes.kit import around
from fuzz.fixes.tirx._registers import Registers, holders_of, lengths_of, sliced_layout

ENTRY = "2a6575"
FAULT = (
    "python/tvm/backend/cuda/tile_primitive/elementwise/_common.py",
    "_align_layouts_no_post_canon",
)


def _regions(plan: Any) -> list[Any]:
    return [plan.dst, *(each.buf_region for each in plan.srcs if not each.is_scalar)]


def is_ragged(plan: Any, *_: Any) -> bool:
    return any(sliced_layout(each) is None for each in _regions(plan))


@around("tvm.backend.cuda.tile_primitive.elementwise.reg:_emit_induced", when=is_ragged)
def by_its_holders(usual: Any, plan: Any, function: Any, context: Any, *_: Any) -> Any:
    from tvm.tirx.operator.tile_primitive import fail

    target, *operands = tiles = [*map(Registers, _regions(plan))]
    if any((holders_of(each.region) != holders_of(plan.dst)).any() for each in operands):
        fail("other threads hold an operand")

    def loaded(tile: Any, offsets: list[Any]) -> Any:
        axes = zip(tile.region.region, offsets[-len(lengths_of(tile.region)) :], strict=True)
        indices = [axis.min + (offset if axis.extent > 1 else 0) for axis, offset in axes]
        return tirx.BufferLoad(tile.flat, tile.address(indices))

    def computed(offsets: list[Any], address: list[Any]) -> Any:
        loads, dtype = (loaded(each, offsets) for each in operands), target.tile.dtype
        values = [each.scalar if each.is_scalar else next(loads) for each in plan.srcs]
        value = tirx.Cast(dtype, function.compute_scalar(values, plan.extras, dtype))
        return tirx.BufferStore(target.flat, value, address)

    steps = [*(each.declaration for each in tiles), target.each(context, computed)]
    return tirx.PrimFunc([], tirx.SeqStmt(steps))
