"""Lets DefaultGPUSchedule take a function of several blocks, such as any fused one.

The pass mistakes a root block that holds a sequence for a lone computation, wraps it in a second
block named `root`, and then refuses the duplicate.
"""

from typing import Any

import tvm
from tvm import s_tir, te, tirx

# Blocks moved from one namespace to the other in 0.27.
_blocks = s_tir if hasattr(s_tir, "SBlock") else tirx


def is_needed() -> bool:
    x = te.placeholder((2,))
    first = te.compute(x.shape, lambda i: -x[i], name="first")
    second = te.compute(x.shape, lambda i: -first[i], name="second")
    try:
        with tvm.target.Target({"kind": "cuda", "arch": "sm_80"}):
            s_tir.transform.DefaultGPUSchedule()(
                tvm.IRModule({"main": te.create_prim_func([x, second])})
            )
    except tvm.error.InternalError:
        return True
    return False


def apply() -> None:
    # At the innermost layer, so that other fixes of this pass see the function before it is nested.
    native = s_tir.transform._ffi_api
    schedule = native.DefaultGPUSchedule
    nest = tirx.transform.prim_func_pass(_nest, opt_level=0, name="NestSequences")
    native.DefaultGPUSchedule = lambda: tvm.transform.Sequential([nest, schedule()])


def _nest(func: Any, *_: object) -> Any:
    """The pass leaves alone a root that holds one block."""
    if "tirx.is_scheduled" in func.attrs or not isinstance(func.body, _blocks.SBlockRealize):
        return func
    root = func.body.block
    if not isinstance(root.body, tirx.SeqStmt):
        return func
    inner = _blocks.SBlockRealize([], True, _blocks.SBlock([], [], [], "sequence", root.body))
    outer = _blocks.SBlock(
        [], [], [], root.name_hint, inner, None, root.alloc_buffers, root.match_buffers
    )
    return func.with_body(_blocks.SBlockRealize([], True, outer))


if is_needed():
    apply()
