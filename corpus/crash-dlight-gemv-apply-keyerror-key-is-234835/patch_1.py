"""dlight's GEMV rule reads `max_shared_memory_per_block` from a target that may lack it."""

from tvm.s_tir.dlight.gpu import gemv

gemv.get_max_shared_memory_per_block = lambda target: int(
    target.attrs["max_shared_memory_per_block"]
)
