"""A static shared buffer of int1, int4 or uint4 is rounded down to whole words (apache/tvm#20273).

The kernel overruns it in silence. Where that leaves no word at all, the CUDA does not compile.
"""

import math
from typing import Any

from tvm import tirx

from fuzz.fixes.codegen._enlarging import with_enlarged_buffers
from fuzz.fixes.kit import after_pass, nodes

ENTRY = "0ce69d"
FAULT = "src/backend/cuda/codegen/codegen_cuda.cc", "CodeGenCUDA::VisitStmt_(AllocBufferNode)"

_PER_WORD = {"int1": 32, "int4": 8, "uint4": 8}


# The last pass before code generation.
@after_pass("tvm.tirx.transform:LowerIntrin")
def in_whole_words(func: Any) -> Any:
    sizes = {}
    for buffer in (each.buffer for each in nodes(func, tirx.AllocBuffer)):
        per_word = _PER_WORD.get(str(buffer.dtype))
        if per_word and buffer.scope() == "shared":
            size = math.prod(map(int, buffer.shape))
            if size % per_word:
                sizes[buffer] = size + -size % per_word
    return with_enlarged_buffers(func, sizes)
