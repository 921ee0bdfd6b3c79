"""DefaultGPUSchedule wraps a block that launches its own threads in a second binding of extent 1.

UnifyThreadBinding then refuses the two extents.
"""

from typing import Any

from tvm import s_tir, tirx

from fuzz.fixes.kit import after_pass, before_pass, nodes, rewrite
from fuzz.fixes.tir._statements import thread_launches

ENTRY = "0288e1"
FAULT = "src/s_tir/transform/default_gpu_schedule.cc", "ThreadBind"

_STAND_IN = "stands_for_own_launch"


@before_pass("tvm.s_tir.transform:DefaultGPUSchedule")
def show_as_bound(function: Any) -> Any:
    """The pass skips a block under a bound loop."""

    def bound(realize: Any) -> Any:
        if nodes(realize.block.body, s_tir.SBlock) or not thread_launches(realize):
            return realize
        var = tirx.Var("unit", "int32")
        axis = tirx.IterVar(None, var, tirx.IterVar.ThreadIndex, "blockIdx.x")
        return tirx.For(var, 0, 1, tirx.ForKind.THREAD_BINDING, realize, axis, {_STAND_IN: 1})

    if "tirx.is_scheduled" in function.attrs or not thread_launches(function):
        return function
    if len(nodes(function, s_tir.SBlock)) <= 1:
        return function.with_attr("tirx.is_scheduled", True)
    return rewrite(function, s_tir.SBlockRealize, bound)


@after_pass("tvm.s_tir.transform:DefaultGPUSchedule")
def unbind(function: Any) -> Any:
    return rewrite(function, tirx.For, lambda f: f.body if _STAND_IN in f.annotations else f)
