"""A dynamic shared buffer of int1, int4 or uint4 is sized in bytes, and accessed in words."""

from typing import Any

from tvm import tirx

from fuzz.fixes.codegen._kernels import ELEMENTS_IN_WORD, all_of
from fuzz.fixes.kit import before_pass
from fuzz.fixes.tir._enlarging import with_enlarged_buffers

ENTRY = "0e23f6"
FAULT = "src/target/source/codegen_c.cc", "CodeGenC::GetBufferRef"


@before_pass("tvm.s_tir.transform:MergeSharedMemoryAllocations")
def in_whole_words(func: Any) -> Any:
    sizes = {}
    for buffer in (each.buffer for each in all_of(func.body, tirx.AllocBuffer)):
        count, size = ELEMENTS_IN_WORD.get(str(buffer.dtype)), buffer.shape[0]
        if not (count and buffer.scope() == "shared.dyn"):
            continue
        if not isinstance(size, tirx.IntImm) or size.value % count:
            sizes[buffer] = tirx.ceildiv(size, count) * count
    return with_enlarged_buffers(func, sizes)
