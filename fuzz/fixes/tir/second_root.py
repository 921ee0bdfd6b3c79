"""DefaultGPUSchedule refuses a function of several blocks, such as any fused one.

It mistakes a root block that holds a sequence for a lone computation, wraps it in a second block
named `root`, and then objects to the duplicate.
"""

from typing import Any

from tvm import tirx

from fuzz.fixes.kit import before_pass
from fuzz.fixes.tir._sblocks import sblock_with, sblocks

ENTRY = "b7e89e"
FAULT = "src/s_tir/transform/default_gpu_schedule.cc", "WrapBareSBlockBody"


# At the innermost layer, so that other fixes of this pass see the function before it is nested.
@before_pass("tvm.s_tir.transform._ffi_api:DefaultGPUSchedule")
def nested(func: Any) -> Any:
    """The pass leaves alone a root that holds one block."""
    if "tirx.is_scheduled" in func.attrs or not isinstance(func.body, sblocks.SBlockRealize):
        return func
    root = func.body.block
    if not isinstance(root.body, tirx.SeqStmt):
        return func
    inner = sblocks.SBlockRealize([], True, sblocks.SBlock([], [], [], "sequence", root.body))
    return func.with_body(sblocks.SBlockRealize([], True, sblock_with(root, body=inner)))
