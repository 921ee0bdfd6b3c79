"""Matmul fuses four symbolic axes into an index that `transform_layout` cannot invert.

The inversion has to prove two products of the same symbols equal, and fails where they are grouped
differently.
"""

from typing import Any

from tvm import tirx

from fuzz.fixes.dlight._rules import declines, matmul_groups

ENTRY = "b9fd6f"
FAULT = "src/sym/iter_affine_map.cc", "InverseAffineIterMapTransformer::CheckFusePattern"


@declines("gpu.matmul:get_index_map")
def would_fuse_four_symbols(block: Any) -> bool:
    groups = matmul_groups(block)
    return any(sum(not isinstance(each, tirx.IntImm) for each in group) > 3 for group in groups)
