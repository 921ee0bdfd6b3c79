"""Keeps dynamic shared buffers of at most 32 bits from being lost when they are merged.

MergeSharedMemoryAllocations places the buffers that are on its free lists at the end, and never
puts one that small on a list.
"""

import math
from typing import Any

import tvm
import tvm_ffi
from tvm import s_tir, tirx
from tvm.script import tirx as T

_LOST_BITS = 32
_PROBE = """
@T.prim_func(s_tir=True)
def main(a: T.Buffer((1,), "float32")):
    t = T.launch_thread("threadIdx.x", 1)
    first = T.alloc_buffer((1,), "float32", scope="shared.dyn")
    second = T.alloc_buffer((1,), "float32", scope="shared.dyn")
    first[t] = a[t]
    second[t] = first[t]
    a[t] = second[t]
"""


def is_needed() -> bool:
    mod = tvm.IRModule({"main": tvm.script.from_source(_PROBE, {"T": T})})
    try:
        s_tir.transform.MergeSharedMemoryAllocations()(mod)
    except tvm.error.InternalError as error:
        return "buffer_byte_offsets" in str(error)
    return False


def apply() -> None:
    merge = s_tir.transform.MergeSharedMemoryAllocations
    pad = tirx.transform.prim_func_pass(_pad, opt_level=0, name="PadTinyDynamicShared")
    s_tir.transform.MergeSharedMemoryAllocations = lambda: tvm.transform.Sequential([pad, merge()])


def _pad(func: Any, *_: object) -> Any:
    dynamic, padded = [], {}

    def visit(node: Any) -> Any:
        buffer = node.buffer
        if buffer.scope() != "shared.dyn":
            return node
        dynamic.append(buffer)
        dtype = tvm.DataType(str(buffer.dtype))
        enough = _LOST_BITS // (dtype.bits * dtype.lanes) + 1
        is_constant = all(isinstance(extent, tirx.IntImm) for extent in buffer.shape)
        if not is_constant or math.prod(map(int, buffer.shape)) >= enough:
            return node
        # Before 0.26 accesses name a buffer's data variable, which the two can share.
        data = {} if isinstance(buffer, tirx.Var) else {"data": buffer.data}
        padded[buffer] = tirx.decl_buffer(
            (enough,),
            buffer.dtype,
            buffer.name,
            scope="shared.dyn",
            data_alignment=buffer.data_alignment,
            **data,
        )
        return tirx.AllocBuffer(padded[buffer], annotations=node.annotations) if data else node

    if hasattr(tirx, "stmt_functor"):
        body = tirx.stmt_functor.ir_transform(func.body, None, visit, ["tirx.AllocBuffer"])
        if variables := {old: new for old, new in padded.items() if isinstance(old, tirx.Var)}:
            body = tirx.stmt_functor.substitute(body, variables)
    else:
        body = tvm_ffi.structural_map(func.body, (tirx.AllocBuffer, visit))
        if padded:
            body = tvm_ffi.structural_map(body, (tirx.Var, lambda var: padded.get(var, var)))
    # A lone buffer is not merged.
    return func.with_body(body) if len(dynamic) > 1 else func
