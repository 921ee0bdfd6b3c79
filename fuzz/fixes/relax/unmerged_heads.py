"""merge_state_inplace rounds its number of blocks down, so with 71 heads the last is left out."""

from typing import Any

from tvm import tirx

from fuzz.fixes.kit import after, rewrite
from fuzz.fixes.relax._merge_state import MERGE_STATE, loops_by_thread

ENTRY = "57904e"
FAULT = "python/tvm/relax/frontend/nn/llm/_decode_kernels.py", "_merge_state_inplace"


@after(MERGE_STATE)
def in_even_blocks(func: Any, num_heads: int, *_: Any, **__: Any) -> Any:
    loops = loops_by_thread(func)
    block, thread = loops["blockIdx.y"], loops["threadIdx.y"]
    if int(block.extent) * int(thread.extent) == num_heads:
        return func
    heads = max(n for n in range(1, int(thread.extent) + 1) if num_heads % n == 0)
    extents = {block.loop_var: num_heads // heads, thread.loop_var: heads}

    def first_head(product: Any) -> Any:
        return block.loop_var * heads if product.a.same_as(block.loop_var) else product

    def resize(loop: Any) -> Any:
        if loop.loop_var not in extents:
            return loop
        extent = extents[loop.loop_var]
        return tirx.For(loop.loop_var, loop.min, extent, loop.kind, loop.body, loop.thread_binding)

    return rewrite(rewrite(func, tirx.Mul, first_head), tirx.For, resize)
