"""Merged shared buffers overlap where one is of int1, int4 or uint4.

MergeSharedMemoryAllocations turns its offset in bytes into an index as if each element took a byte,
but the CUDA code packs them.
"""

from typing import Any

from tvm import tirx

from fuzz.fixes.kit import after_pass, before_pass, nodes
from fuzz.fixes.tir._statements import is_veiled, veiled, with_flat_indices

ENTRY = "e859d5"
FAULT = (
    "src/s_tir/transform/merge_shared_memory_allocations.cc",
    "SharedMemoryRewriter::GetBufferOffset",
)

_PER_BYTE = {"int1": 8, "int4": 2, "uint4": 2}
_NAME = "index_before_merging"


@before_pass("tvm.s_tir.transform:MergeSharedMemoryAllocations")
def set_indices_apart(function: Any) -> Any:
    def edit(buffer: Any, index: Any) -> Any:
        return veiled(index, _NAME) if _is_packed(buffer) else index

    shared = [each for each in nodes(function, tirx.AllocBuffer) if _is_shared(each.buffer)]
    return (
        with_flat_indices(function, edit) if len(shared) > 1 and _has_packed(function) else function
    )


@after_pass("tvm.s_tir.transform:MergeSharedMemoryAllocations")
def scale_offsets(function: Any) -> Any:
    def edit(buffer: Any, index: Any) -> Any:
        if isinstance(index, tirx.Add) and is_veiled(index.a, _NAME):
            return index.a.value + index.b * _PER_BYTE[str(buffer.dtype)]
        return index.value if is_veiled(index, _NAME) else index

    return with_flat_indices(function, edit) if _has_packed(function) else function


def _is_shared(buffer: Any) -> bool:
    return bool(buffer.scope().startswith("shared"))


def _is_packed(buffer: Any) -> bool:
    return str(buffer.dtype) in _PER_BYTE and _is_shared(buffer)


def _has_packed(function: Any) -> bool:
    declared = nodes(function, (tirx.AllocBuffer, tirx.DeclBuffer))
    return any(_is_packed(each.buffer) for each in declared)
