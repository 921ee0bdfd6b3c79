"""TIRx's `gemm` reads pairs of 16-bit operands as words, even where one starts at an odd place."""

from typing import Any

from tvm import tirx

from fuzz.fixes.kit import around
from fuzz.fixes.tirx._layouts import starting_at, with_strides
from fuzz.fixes.tirx._registers import Registers, is_spread, straddles_words

ENTRY = "f1c82a"
FAULT = ("python/tvm/backend/cuda/tile_primitive/gemm/mma_m16n8k_.py", "gemm_cuda_mma_dispatch")


def has_an_odd_operand(call: Any, context: Any) -> bool:
    operands = call.args[1:3] if call.op.name.endswith(".gemm") else ()
    return any(is_spread(each) and straddles_words(each) for each in operands)


def _on_words(region: Any, context: Any) -> tuple[Any, list[Any]]:
    """A copy of it in which every pair is a word, and the statements that make it."""
    old, tile = Registers(region), region.source
    layout = with_strides(
        starting_at(tile.layout, 0),
        lambda _, digit: digit.stride * (2 if digit.stride > 1 and digit.axis.is_memory() else 1),
    )
    store = tirx.decl_buffer((layout.storage().span(),), tile.dtype, "words", scope="local")
    copy = tirx.decl_buffer(tile.shape, tile.dtype, "copy", scope="local", layout=layout)
    new = Registers(tirx.BufferRegion(copy, region.region))

    def moved(offsets: list[Any], address: list[Any]) -> Any:
        indices = [axis.min + each for axis, each in zip(region.region, offsets, strict=True)]
        return tirx.BufferStore(store, tirx.BufferLoad(old.flat, address), new.address(indices))

    declarations = tirx.AllocBuffer(store), tirx.DeclBuffer(copy, data=store.data), old.declaration
    return new.region, [*declarations, old.each(context, moved)]


@around("tvm.tirx.operator.tile_primitive.dispatcher:run_dispatch", when=has_an_odd_operand)
def on_aligned_copies(usual: Any, call: Any, context: Any) -> Any:
    (left, first), (right, second) = (_on_words(each, context) for each in call.args[1:3])
    product = usual(call.replace(args=[call.args[0], left, right, *call.args[3:]]), context)
    return product.with_body(tirx.SeqStmt([*first, *second, product.body]))
