"""Matmul fuses axes into an index that the iterator analysis cannot take apart again.

That happens where a constant extent is fused with a symbolic sum, such as a convolution's output
length, or with two symbols. `transform_layout` fails, or leaves indices that are not the plain
variables which `pad_einsum` needs.
"""

from typing import Any

from tvm import tirx

from fuzz.fixes.dlight._rules import declines, has_constant_outside_sum, matmul_groups

ENTRY = "6c0e38"
FAULT = "python/tvm/s_tir/dlight/gpu/matmul.py", "get_index_map"


@declines("gpu.matmul:get_index_map")
def would_fuse_a_sum(block: Any) -> bool:
    def has_constant_and_symbols(extents: list[Any]) -> bool:
        constants = [each for each in extents if isinstance(each, tirx.IntImm)]
        return bool(constants) and len(extents) - len(constants) > 1

    groups = matmul_groups(block)
    return any(has_constant_outside_sum(each) or has_constant_and_symbols(each) for each in groups)
