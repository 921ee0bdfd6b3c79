"""A dynamic shared buffer of int1, int4 or uint4 gets a byte an element, and is accessed in words.

So one of fewer than four elements is overrun.
"""

from typing import Any

from tvm import tirx

from fuzz.fixes.codegen._enlarging import with_enlarged_buffers
from fuzz.fixes.codegen._kernels import ELEMENTS_IN_WORD, all_of
from fuzz.fixes.kit import before_pass

ENTRY = "0e23f6"
FAULT = "src/target/source/codegen_c.cc", "CodeGenC::GetBufferRef"

_BYTES_IN_WORD = 4


@before_pass("tvm.s_tir.transform:MergeSharedMemoryAllocations")
def at_least_a_word(func: Any) -> Any:
    sizes = {}
    for buffer in (each.buffer for each in all_of(func.body, tirx.AllocBuffer)):
        if str(buffer.dtype) not in ELEMENTS_IN_WORD or buffer.scope() != "shared.dyn":
            continue
        size = buffer.shape[0]
        if not isinstance(size, tirx.IntImm) or size.value < _BYTES_IN_WORD:
            sizes[buffer] = tirx.max(size, _BYTES_IN_WORD)
    return with_enlarged_buffers(func, sizes)
