"""CanonicalizeLoop moves an outer loop to start at 0, but leaves its old variable in the start and
the extent of an inner loop that it moves too.
"""

from typing import Any

from tvm import tirx

from fuzz.fixes.kit import before_pass, nodes, rewrite
from fuzz.fixes.tir._statements import is_literal, variables_in, with_fields, with_values

ENTRY = "f525c8"
FAULT = "src/s_tir/transform/canonicalize_loop.cc", "LoopCanonicalizer::VisitStmt_"


@before_pass("tvm.s_tir.transform:CanonicalizeLoop")
def move_outer_loops(function: Any) -> Any:
    return rewrite(function, tirx.For, _moved)


def _is_to_move(loop: Any) -> bool:
    return not (is_literal(loop.min, 0) and (loop.step is None or is_literal(loop.step, 1)))


def _moved(loop: Any) -> Any:
    inner = filter(_is_to_move, nodes(loop.body, tirx.For)) if _is_to_move(loop) else ()
    if not any(loop.loop_var in variables_in(each.min, each.extent, each.step) for each in inner):
        return loop
    var, step = loop.loop_var, 1 if loop.step is None else loop.step
    body = with_values(loop.body, {var: var * step + loop.min})
    zero, turns = tirx.const(0, var.ty.dtype), tirx.ceildiv(loop.extent, step)
    return with_fields(loop, min=zero, extent=turns, step=None, body=body)
