"""RoiAlign with no fixed sampling ratio takes no samples of an aligned region that is empty.

A reduction stores its initial value in its first iteration, so that output is never written. It
should be 0.
"""

from typing import Any

import tvm
from tvm import tirx

from fuzz.fixes.kit import after_pass, nodes, rewrite
from fuzz.fixes.tir._sblocks import BufferRead, sblock_with, sblocks

ENTRY = "08adc4"
FAULT = "python/tvm/topi/vision/roi_align.py", "_sample_common"


def _zeroed_first(block: Any) -> Any:
    loop = block.body
    if not (block.iter_vars and isinstance(loop, tirx.For) and nodes(loop.extent, BufferRead)):
        return block
    (output,) = block.writes
    zero = tirx.const(0, output.source.dtype)
    store = tirx.BufferStore(output.source, zero, [axis.var for axis in block.iter_vars])
    return sblock_with(block, body=tirx.SeqStmt([store, loop]))


@after_pass("tvm.relax.transform:LegalizeOps", of=tvm.IRModule)
def zero_where_empty(mod: Any, *_: Any, **__: Any) -> Any:
    for name, old in mod.functions_items():
        if not (isinstance(old, tirx.PrimFunc) and name.name_hint.startswith("roi_align")):
            continue
        if (new := rewrite(old, sblocks.SBlock, _zeroed_first)) is not old:
            mod = mod.clone()
            mod[name] = new
    return mod
