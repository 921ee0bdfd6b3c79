"""LoopPartition does not hold the parts of a loop to the loop's own range.

Where it cannot tell that the point of the split lies inside, the loop makes turns that it should
not. That point may be loaded from memory, or the extent may be a thread's index.
"""

from typing import Any

import tvm
from tvm import tirx

from fuzz.fixes.kit import nodes, redo_pass, rewrite
from fuzz.fixes.tir._statements import (
    is_intrinsic,
    loop_analyzer,
    prim_functions,
    with_fields,
    with_functions,
    with_values,
)

ENTRY = "d89ac7"
FAULT = "src/s_tir/transform/loop_partition.cc", "LoopPartitioner::TryPartition"

_TURN = "turn_of_whole_loop"


@redo_pass("tvm.s_tir.transform:LoopPartition")
def clamp_parts(result: Any, partition: Any, mod: Any) -> Any:
    if not any(map(_asks_for_parts, prim_functions(mod).values())):
        return result
    clamped = []

    def clamp(function: Any) -> Any:
        analyzer = loop_analyzer(function)

        def part(loop: Any) -> Any:
            if _TURN not in loop.annotations:
                return loop
            var, (turn, whole), body = loop.loop_var, loop.body.value.args[1:], loop.body.body
            kept = {key: value for key, value in loop.annotations.items() if key != _TURN}
            if turn.same_as(var) and analyzer.can_prove_equal(loop.extent, whole):
                return with_fields(loop, body=body, annotations=kept)
            first, extent = with_values(turn, {var: loop.min}), loop.extent
            if not analyzer.can_prove(tirx.all(first >= 0, first + extent <= whole)):
                clamped.append(loop)
                skipped = analyzer.simplify(tirx.max(-first, 0))
                extent = tirx.min(extent, whole - first) - skipped
                body = with_values(body, {var: var + skipped})
            return with_fields(loop, extent=extent, body=body, annotations=kept)

        return rewrite(function, tirx.For, part)

    marked = with_functions(mod, lambda function: rewrite(function, tirx.For, _marked))
    again = with_functions(partition(marked), clamp)
    return again if clamped else result


def _asks_for_parts(function: Any) -> bool:
    return any(
        is_intrinsic(each, "likely")
        or getattr(each, "attr_key", "") == "pragma_loop_partition_hint"
        for each in nodes(function, (tvm.ir.Call, tirx.AttrStmt))
    )


def _marked(loop: Any) -> Any:
    """Each part will say which turn it makes. An annotated part stays a loop, even of one turn."""
    place = tirx.call_extern("int32", _TURN, loop.loop_var - loop.min, loop.extent)
    body = tirx.AttrStmt(0, _TURN, place, loop.body)
    return with_fields(loop, body=body, annotations={**loop.annotations, _TURN: 1})
