"""Reduction's guard against a write-back that is not affine lets a symbolic middle axis through.

The bindings of three spatial axes are not affine either if the second has a symbolic extent.
"""

from typing import Any

from fuzz.fixes.kit import after

ENTRY = "2397f6"
FAULT = "python/tvm/s_tir/dlight/gpu/reduction.py", "_inner_spatial_write_back_is_affine"


@after("tvm.s_tir.dlight.gpu.reduction:_inner_spatial_write_back_is_affine")
def nor_with_one(is_affine: bool, extents: list[Any]) -> bool:
    return is_affine and all(isinstance(extent, int) for extent in extents[1:-1])
