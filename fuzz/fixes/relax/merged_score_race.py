"""merge_state_inplace has all the threads of a head read and then write one score, with no barrier.

They race once a head lies in more than one warp.
"""

from typing import Any

from tvm import tirx

from fuzz.fixes.kit import after, rewrite
from fuzz.fixes.relax._merge_state import MERGE_STATE, loops_by_thread

ENTRY = "00ba13"
FAULT = "python/tvm/relax/frontend/nn/llm/_decode_kernels.py", "_merge_state_inplace"

_WARP = 32


@after(MERGE_STATE)
def after_a_barrier(func: Any, *_: Any, **__: Any) -> Any:
    loops, scores = loops_by_thread(func), func.params[1]
    lane, width = loops["threadIdx.x"].loop_var, int(loops["threadIdx.x"].extent)
    if _WARP % width == 0 or width * int(loops["threadIdx.y"].extent) <= _WARP:
        return func

    def by_one_thread(store: Any) -> Any:
        if not store.buffer.same_as(scores):
            return store
        barrier = tirx.Evaluate(tirx.op.tvm_storage_sync("shared"))
        return tirx.SeqStmt([barrier, tirx.IfThenElse(lane < 1, store, None)])

    return rewrite(func, tirx.BufferStore, by_one_thread)
