"""`cta_reduce` reads its result from the scratch memory after its last barrier.

A second reduction, as in a softmax, can overwrite that before a slower warp has read it.
"""

from fuzz.fixes.kit import edit_cuda

ENTRY = "15bf6c"
FAULT = ("python/tvm/backend/cuda/cpp/builtins.py", "codegen_cuda_cta_reduce")


@edit_cuda
def read_before_a_barrier(source: str) -> str:
    return source.replace(
        "    return scratch[0];", "    val = scratch[0];\n    __syncthreads();\n    return val;"
    )
