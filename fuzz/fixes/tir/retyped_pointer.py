"""StorageRewrite leaves a pointer into reused shared memory based on a buffer of another type.

It gives a tensor core's float32 result the place of its float16 operands, and LowerIntrin then
refuses the pointer. That stops most of MetaSchedule's tensor-core samples.
"""

from typing import Any

import tvm
from tvm import tirx

from fuzz.fixes.kit import before_pass, rewrite

ENTRY = "3cea99"
FAULT = "src/tirx/transform/storage_rewrite.cc", "StoragePlanRewriter::VisitExpr_(CallNode)"


def _is_call_of(node: Any, name: str) -> bool:
    return isinstance(node, tvm.ir.Call) and getattr(node.op, "name", "") == name


@before_pass("tvm.tirx.transform:LowerIntrin")
def through_views(func: Any) -> Any:
    def statement(node: Any) -> Any:
        views = []

        def pointer(call: Any) -> Any:
            if not _is_call_of(call, "tirx.tvm_access_ptr"):
                return call
            element, data, offset, extent, mask = call.args
            dtype = str(element.ty.dtype)
            # It names either a buffer or that buffer's data.
            base = data.args[0] if _is_call_of(data, "tirx.buffer_data") else data
            if not isinstance(base.ty, tirx.BufferType) or str(base.dtype) == dtype:
                return call
            view = tirx.decl_buffer((extent,), dtype, "view", scope=base.scope())
            views.append(tirx.DeclBuffer(view, data=base.data))
            return tirx.tvm_access_ptr(element, view.data, offset, extent, mask)

        edited = rewrite(node, tvm.ir.Call, pointer)
        return tirx.SeqStmt([*views, edited]) if views else node

    # The host's functions are large, and have no shared memory. Before 0.27 any type is taken.
    is_device = "target" in func.attrs and func.attrs["target"].kind.name == "cuda"
    if not is_device or hasattr(tirx, "stmt_functor"):
        return func
    return rewrite(func, tirx.Evaluate, statement)
