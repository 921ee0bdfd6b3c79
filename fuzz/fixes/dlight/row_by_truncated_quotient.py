"""GeneralReduction cannot bind a reduction to threads if its row is found by a truncating division.

The gradient of max_pool2d finds its window so, and the iterator analysis knows only floor division.
"""

from typing import Any

from tvm import sym, tirx

from fuzz.fixes.dlight._rules import is_reducing, reads_from, top_blocks
from fuzz.fixes.kit import around, nodes, rewrite
from fuzz.fixes.tir._sblocks import accessed_buffer, is_literally

ENTRY = "ef7946"
FAULT = "python/tvm/s_tir/dlight/gpu/general_reduction.py", "GeneralReduction.apply"


def _quotients(func: Any) -> list[tuple[Any, Any]]:
    """Each with its block."""
    blocks = top_blocks(func)
    return [
        (block, quotient)
        for n, block in enumerate(blocks)
        for read in reads_from(block, filter(is_reducing, blocks[:n]))
        for axis, extent in zip(read.region, accessed_buffer(read).shape, strict=True)
        if not is_literally(extent, 1)
        for quotient in nodes(axis.min, tirx.Div)
    ]


def _rounds_down(block: Any, quotient: Any) -> bool:
    analyzer = sym.Analyzer()
    for axis in block.iter_vars:
        analyzer.bind(axis.var, axis.dom)
    return bool(analyzer.can_prove(tirx.all(quotient.a >= 0, quotient.b > 0)))


@around(
    "tvm.s_tir.dlight.gpu.general_reduction:GeneralReduction.apply",
    when=lambda rule, func, *_: _quotients(func),
)
def by_floor_division(usual: Any, rule: Any, func: Any, *rest: Any) -> Any:
    blocks = {block for block, _ in _quotients(func)}

    def floored(quotient: Any) -> Any:
        is_whole = "int" in str(quotient.ty.dtype)
        is_same = is_whole and any(_rounds_down(block, quotient) for block in blocks)
        return tirx.FloorDiv(quotient.a, quotient.b) if is_same else quotient

    return usual(rule, rewrite(func, tirx.Div, floored), *rest)
