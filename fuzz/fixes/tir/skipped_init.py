"""A reduction over nothing never stores its initial value (apache/tvm#19578).

LowerInitBlock puts that store in the first iteration, and there is none. The result is whatever the
memory held. Constant folding meets it, and so does a symbolic extent of 0 under DefaultGPUSchedule.
"""

from typing import Any

from tvm import tirx

from fuzz.fixes.kit import before_pass, nodes, rewrite
from fuzz.fixes.tir._sblocks import sblocks

ENTRY = "81d1b0"
FAULT = "src/s_tir/transform/lower_init_block.cc", "InitBlockLower::DoLowering"


@before_pass("tvm.s_tir.transform:LowerInitBlock")
def initialised_when_empty(func: Any) -> Any:
    if not any(map(_may_reduce_nothing, nodes(func, sblocks.SBlock))):
        return func
    return rewrite(func, tirx.For, _or_initialised)


def _may_reduce_nothing(block: Any) -> bool:
    return block.init is not None and any(
        axis.iter_type == axis.CommReduce and _may_be_empty(axis.dom.extent)
        for axis in block.iter_vars
    )


def _may_be_empty(extent: Any) -> bool:
    return not (isinstance(extent, tirx.IntImm) and extent.value > 0)


def _or_initialised(loop: Any) -> Any:
    """Inner loops come first. Each empty one stores the initial values of all that is inside it."""
    if loop.thread_binding is not None or not _may_be_empty(loop.extent):
        return loop
    initialise = _initialisation(loop.body, loop.loop_var, [])
    return loop if initialise is None else tirx.IfThenElse(loop.extent > 0, loop, initialise)


def _initialisation(node: Any, empty: Any, loops: list[Any]) -> Any:
    """None unless `node` is a nest around one block, which reduces over `empty`."""
    if isinstance(node, tirx.IfThenElse) and isinstance(node.then_case, tirx.For):
        node = node.then_case
    if isinstance(node, tirx.For):
        return _initialisation(node.body, empty, [node, *loops])
    if not isinstance(node, sblocks.SBlockRealize) or node.block.init is None:
        return None
    block, used = node.block, tirx.analysis.undefined_vars
    bindings = list(zip(block.iter_vars, node.iter_values, strict=True))
    spatial = {axis.var: value for axis, value in bindings if axis.iter_type == axis.DataPar}
    kept = {variable for value in (*spatial.values(), node.predicate) for variable in used(value)}
    if empty in kept or not isinstance(block.init, tirx.BufferStore | tirx.SeqStmt):
        return None
    # The copy needs variables of its own.
    loops = [loop for loop in loops if loop.loop_var in kept or loop.thread_binding is not None]
    fresh = {loop.loop_var: tirx.Var("i", loop.loop_var.ty) for loop in loops}
    body = tirx.IfThenElse(node.predicate, block.init, None)
    body = rewrite(body, tirx.Var, lambda variable: spatial.get(variable, variable))
    for loop in loops:
        body = tirx.For(loop.loop_var, loop.min, loop.extent, loop.kind, body, loop.thread_binding)
    return rewrite(body, tirx.Var, lambda variable: fresh.get(variable, variable))
