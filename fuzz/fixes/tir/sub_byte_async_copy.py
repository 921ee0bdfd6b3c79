"""InjectPTXAsyncCopy counts an element of int1, int4 or uint4 as a whole byte.

It makes an asynchronous copy of the wrong size, on pointers that the code generator refuses.
"""

from typing import Any

import tvm
from tvm import tirx

from fuzz.fixes.codegen._kernels import ELEMENTS_IN_WORD, buffer_like, element_of, lanes_of
from fuzz.fixes.kit import before_pass, buffer_of, rewrite

ENTRY = "68ea48"
FAULT = "src/s_tir/transform/inject_ptx_async_copy.cc", "PTXAsyncCopyInjector::InjectPTX"


@before_pass("tvm.s_tir.transform:InjectPTXAsyncCopy")
def as_bytes(func: Any) -> Any:
    def scope(node: Any) -> Any:
        return rewrite(node, tirx.BufferStore, _copy) if node.attr_key == "async_scope" else node

    return rewrite(func, tirx.AttrStmt, scope)


def _copy(store: Any) -> Any:
    load, in_byte = store.value, ELEMENTS_IN_WORD.get(element_of(store), 0) // 4
    if not (in_byte and isinstance(load, tvm.ir.TensorLoad) and lanes_of(load) > in_byte):
        return store
    if not all(_is_dense(each.indices[0]) for each in (load, store)):
        return store
    (source, read), (target, written) = (_in_bytes(each, in_byte) for each in (load, store))
    copy = tirx.BufferStore(target.buffer, tirx.BufferLoad(source.buffer, [read]), [written])
    return tirx.SeqStmt([source, target, copy])


def _is_dense(index: Any) -> bool:
    return isinstance(index, tirx.Ramp) and bool(getattr(index.stride, "value", 0) == 1)


def _in_bytes(access: Any, in_byte: int) -> tuple[Any, Any]:
    """The declaration of a view of its buffer, and its index in that view."""
    buffer, (index,) = buffer_of(access), access.indices
    view = buffer_like(buffer, tirx.ceildiv(buffer.shape[0], in_byte), "uint8")
    ramp = tirx.Ramp(index.base // in_byte, index.stride, lanes_of(index) // in_byte)
    return tirx.DeclBuffer(view, data=buffer.data), ramp
