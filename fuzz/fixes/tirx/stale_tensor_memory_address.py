"""LowerTIRx flattens the buffer that holds a tensor memory address, but not a view's copy of it.

The view then reads a buffer that nothing defines, which is taken for an argument of the kernel. So
does a swizzled view whose start is read from a local variable.
"""

from typing import Any

import tvm
from tvm import tirx

from fuzz.fixes.kit import after_pass, nodes, rewrite

ENTRY = "ce0664"
FAULT = ("src/tirx/transform/lower_tirx_cleanup.cc", "LayoutApplier::GetFlattenedBuffer")


@after_pass("tvm.tirx.transform:LowerTIRx")
def without_the_views(function: Any) -> Any:
    """Each tile primitive has taken the address by now, so nothing uses them."""

    def edited(declaration: Any) -> Any:
        loads = nodes(declaration.buffer.allocated_addr, tvm.ir.TensorLoad)
        return tirx.Evaluate(0) if declaration.buffer.scope() == "tmem" and loads else declaration

    return rewrite(function, tirx.DeclBuffer, edited)


@after_pass("tvm.tirx.transform:LowerTIRx")
def from_the_flat_variable(function: Any) -> Any:
    defined = [each.buffer for each in nodes(function, (tirx.AllocBuffer, tirx.DeclBuffer))]
    known = {*defined, *function.params}

    def edited(load: Any) -> Any:
        if load.source in known or load.source.scope() != "local":
            return load
        namesakes = [each for each in defined if each.name == load.source.name]
        is_its_own = len(namesakes) == 1 == len(load.indices)
        return tirx.BufferLoad(namesakes[0], load.indices) if is_its_own else load

    return rewrite(function, tvm.ir.TensorLoad, edited)
