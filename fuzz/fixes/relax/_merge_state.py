"""The loops of the kernel that merges two states of attention."""

from typing import Any

from tvm import tirx

from fuzz.fixes.kit import nodes

MERGE_STATE = "tvm.relax.frontend.nn.llm._decode_kernels:_merge_state_inplace"


def loops_by_thread(func: Any) -> dict[str, Any]:
    bound = [loop for loop in nodes(func, tirx.For) if loop.thread_binding is not None]
    return {str(loop.thread_binding.thread_tag): loop for loop in bound}
