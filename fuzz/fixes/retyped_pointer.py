"""Lets a pointer into reused shared memory have another element type than its first user.

StorageRewrite gives a tensor core's float32 result the place of its float16 operands, and leaves
the pointer to it based on their buffer. LowerIntrin then refuses the two types.
"""

from typing import Any

import tvm
import tvm_ffi
from tvm import tirx
from tvm.script import tirx as T

_PROBE = """
@T.prim_func(s_tir=True)
def main():
    T.func_attr({"target": T.target({"kind": "cuda", "arch": "sm_80"})})
    a = T.alloc_buffer((4,), "float16", scope="shared")
    T.call_extern("int32", "f", T.tvm_access_ptr(T.type_annotation("float32"), a.data, 0, 2, 2))
"""


def is_needed() -> bool:
    mod = tvm.IRModule({"main": tvm.script.from_source(_PROBE, {"T": T})})
    try:
        tirx.transform.LowerIntrin()(mod)
    except tvm.error.InternalError as error:
        return "element type must match" in str(error)
    return False


def apply() -> None:
    lower = tirx.transform.LowerIntrin
    retype = tirx.transform.prim_func_pass(_retype, opt_level=0, name="RetypeAccessPointers")
    # Under the pass's own name, so that a bug in it is still blamed on it.
    name = lower().info.name
    tirx.transform.LowerIntrin = lambda: tvm.transform.Sequential([retype, lower()], name=name)


def _is_call_of(node: Any, name: str) -> bool:
    return isinstance(node, tvm.ir.Call) and getattr(node.op, "name", "") == name


def _retype(func: Any, *_: object) -> Any:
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

        edited = _map(node, tvm.ir.Call, pointer)
        return tirx.SeqStmt([*views, edited]) if views else node

    # The host's functions are large, and have no shared memory.
    if func.attrs["target"].kind.name != "cuda":
        return func
    return func.with_body(_map(func.body, tirx.Evaluate, statement))


def _map(node: Any, kind: type, replace: Any) -> Any:
    if hasattr(tirx, "stmt_functor"):
        return tirx.stmt_functor.ir_transform(
            node, None, lambda each: replace(each) if isinstance(each, kind) else each
        )
    return tvm_ffi.structural_map(node, (kind, replace))
