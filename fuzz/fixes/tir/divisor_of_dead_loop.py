"""In a loop that never runs, the bounds of the loop's variable are the wrong way round.

A quotient by that variable is then bounded with a divisor of 0, first in CompactBufferAllocation.
"""

from typing import Any

from tvm import tirx

from fuzz.fixes.kit import before_pass, nodes, rewrite
from fuzz.fixes.tir._statements import loop_analyzer, variables_in

ENTRY = "a105fc"
FAULT = "src/sym/const_int_bound.cc", "ConstIntBoundAnalyzer::Impl::HandleDivision"

_DIVISIONS = tirx.FloorDiv, tirx.FloorMod, tirx.Div, tirx.Mod


@before_pass("tvm.s_tir.transform:CompactBufferAllocation")
@before_pass("tvm.tirx.transform:NarrowDataType")
def drop_dead_loops(function: Any, *_: Any, **__: Any) -> Any:
    divisions = nodes(function, _DIVISIONS)
    divisors = variables_in(*(each.b for each in divisions if not isinstance(each.b, tirx.IntImm)))

    def dropped(loop: Any) -> Any:
        if loop.loop_var not in divisors or loop.kind == tirx.ForKind.THREAD_BINDING:
            return loop
        is_dead = loop_analyzer(function).const_int_bound(loop.extent).max_value <= 0
        return tirx.Evaluate(0) if is_dead else loop

    return rewrite(function, tirx.For, dropped) if divisors else function
