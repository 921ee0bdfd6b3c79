"""UnrollLoop writes out a loop that holds a `break` or a `continue`.

The jump then belongs to the loop around it, and skips that loop's work. With no such loop the CUDA
does not compile.
"""

from typing import Any

from tvm import tirx

from fuzz.fixes.kit import nodes, redo_pass, rewrite
from fuzz.fixes.tir._statements import prim_functions, with_functions

ENTRY = "85b8f8"
FAULT = "src/tirx/transform/unroll_loop.cc", "LoopUnroller::VisitStmt_(ForNode)"

# An earlier pass puts it on each loop that has a jump of its own.
_HAS_A_JUMP = "irregular_loop_mark"


def _marked(mod: Any) -> set[Any]:
    loops = (loop for each in prim_functions(mod).values() for loop in nodes(each, tirx.For))
    return {loop.loop_var for loop in loops if _HAS_A_JUMP in loop.annotations}


@redo_pass("tvm.tirx.transform:UnrollLoop")
def left_to_nvrtc(result: Any, unroll: Any, mod: Any) -> Any:
    if not (marked := _marked(mod)) or not (lost := marked - _marked(result)):
        return result

    def hinted(loop: Any) -> Any:
        return (
            tirx.AttrStmt(0, "pragma_unroll_explicit", 0, loop) if loop.loop_var in lost else loop
        )

    return unroll(with_functions(mod, lambda function: rewrite(function, tirx.For, hinted)))
