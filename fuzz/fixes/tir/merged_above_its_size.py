"""MergeSharedMemoryAllocations allocates at the top of the kernel, above what the size is made of.

CommonSubexprElim binds a part of a size that is no constant just ahead of its own allocation, so
the merged one uses that variable before it is defined.
"""

from typing import Any

from tvm import tirx

from fuzz.fixes.kit import after_pass, nodes, rewrite
from fuzz.fixes.tir._statements import variables_in

ENTRY = "1d7c9e"
FAULT = "src/s_tir/transform/merge_shared_memory_allocations.cc", "SharedMemoryRewriter"


@after_pass("tvm.s_tir.transform:MergeSharedMemoryAllocations")
def with_its_bindings_first(function: Any) -> Any:
    def edited(launch: Any) -> Any:
        first = launch.body.seq[0] if isinstance(launch.body, tirx.SeqStmt) else None
        if not (isinstance(first, tirx.AllocBuffer) and first.buffer.scope() == "shared.dyn"):
            return launch
        needed, moved = {*variables_in(*first.buffer.shape)}, list[Any]()
        for bind in reversed(nodes(launch.body, tirx.Bind) if needed else []):
            if bind.var in needed:
                moved.insert(0, bind)
                needed.update(variables_in(bind.value))
        if not moved:
            return launch
        rest = rewrite(launch.body, tirx.Bind, lambda b: tirx.Evaluate(0) if b.var in needed else b)
        body = tirx.SeqStmt([*moved, *rest.seq])
        return tirx.AttrStmt(launch.node, launch.attr_key, launch.value, body)

    return rewrite(function, tirx.AttrStmt, edited)
