"""LowerTIRx flattens the buffer that holds a tensor memory address, but not a view's copy of it.

The view then reads a buffer that nothing defines, which is taken for an argument of the kernel.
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
