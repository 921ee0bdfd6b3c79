"""With the ldg32 option, the scratch array for a load's address is allocated outside the kernel.

So all the threads race on it, and on the one for its guard.
"""

from typing import Any

import tvm
from tvm import tirx

from fuzz.fixes.codegen._kernels import ACCESSES, access_to, all_of, buffer_like, calls, replace_in
from fuzz.fixes.kit import after_pass, buffer_of

ENTRY = "03e97c"
FAULT = "src/s_tir/transform/inject_ptx_ldg32.cc", "PTXRewriter::AddAllocationsIfNeeded"


@after_pass("tvm.s_tir.transform:InjectPTXLDG32")
def beside_each_load(func: Any, *_: Any) -> Any:
    loads = [each for each in all_of(func.body, tvm.ir.Call) if calls(each, "tirx.s_tir.ldg32")]
    scratch = {load.args[n].source for load in loads for n in (1, 3)}
    latest = {}

    def allocation(node: Any) -> Any:
        return tirx.Evaluate(0) if node.buffer in scratch else node

    def access(node: Any) -> Any:
        if (old := buffer_of(node)) not in scratch:
            return node
        # Each load begins by filling both arrays from their start.
        is_first = isinstance(node, tirx.BufferStore) and node.indices[0].value == 0
        if is_first:
            latest[old] = buffer_like(old, old.shape[0], str(old.dtype))
        moved = access_to(latest[old], node.indices[0], like=node)
        return tirx.SeqStmt([tirx.AllocBuffer(latest[old]), moved]) if is_first else moved

    return replace_in(func, (tirx.AllocBuffer, allocation), (ACCESSES, access)) if loads else func
