"""Merged shared buffers overlap where one is of int1, int4 or uint4.

MergeSharedMemoryAllocations turns its offset in bytes into an index as if each element took a byte,
but the CUDA code packs them.
"""

from collections.abc import Callable
from typing import Any

import tvm
from tvm import tirx

from fuzz.fixes.kit import after_pass, before_pass, nodes, rewrite
from fuzz.fixes.tir._statements import is_intrinsic, is_veiled, veiled, with_flat_indices

ENTRY = "e859d5"
FAULT = (
    "src/s_tir/transform/merge_shared_memory_allocations.cc",
    "SharedMemoryRewriter::GetBufferOffset",
)

_PER_BYTE = {"int1": 8, "int4": 2, "uint4": 2}
_NAME = "index_before_merging"


@before_pass("tvm.s_tir.transform:MergeSharedMemoryAllocations")
def set_indices_apart(function: Any) -> Any:
    shared = [each for each in nodes(function, tirx.AllocBuffer) if _is_shared(each.buffer)]
    if len(shared) < 2 or not _has_packed(function):
        return function
    return _with_packed_indices(function, lambda index, _: veiled(index, _NAME))


@after_pass("tvm.s_tir.transform:MergeSharedMemoryAllocations")
def scale_offsets(function: Any) -> Any:
    def edit(index: Any, per_byte: int) -> Any:
        if isinstance(index, tirx.Add):
            for own, offset in ((index.a, index.b), (index.b, index.a)):
                if is_veiled(own, _NAME):
                    return own.value + offset * per_byte
        return index.value if is_veiled(index, _NAME) else index

    return _with_packed_indices(function, edit) if _has_packed(function) else function


def _with_packed_indices(function: Any, edit: Callable[[Any, int], Any]) -> Any:
    """Those of loads and stores, and those of the pointers that tensor cores are given."""

    def of_access(buffer: Any, index: Any) -> Any:
        return edit(index, _PER_BYTE[str(buffer.dtype)]) if _is_packed(buffer) else index

    def of_pointer(call: Any) -> Any:
        if not is_intrinsic(call, "tvm_access_ptr"):
            return call
        element, data, old, *rest = call.args
        per_byte = _PER_BYTE.get(str(element.ty.dtype))
        if not per_byte or (new := edit(old, per_byte)).same_as(old):
            return call
        return tvm.ir.Call(call.op, [element, data, new, *rest], call.attrs, ret_ty=call.ty)

    return rewrite(with_flat_indices(function, of_access), tvm.ir.Call, of_pointer)


def _is_shared(buffer: Any) -> bool:
    return bool(buffer.scope().startswith("shared"))


def _is_packed(buffer: Any) -> bool:
    return str(buffer.dtype) in _PER_BYTE and _is_shared(buffer)


def _has_packed(function: Any) -> bool:
    declared = nodes(function, (tirx.AllocBuffer, tirx.DeclBuffer))
    return any(_is_packed(each.buffer) for each in declared)
