"""The simplifier turns `x - x` into 0 for floats too, where NaN or an infinity should give NaN.

The deviation of a single element from its mean is such a difference.
"""

import math
from typing import Any

import tvm_ffi
from tvm import tirx

from fuzz.fixes.kit import before_pass, rewrite

ENTRY = "671955"
FAULT = "src/sym/rewrite_simplify.cc", "RewriteSimplifier::Impl::VisitExpr_(SubNode)"


@before_pass("tvm.s_tir.transform:StmtSimplify")
@before_pass("tvm.tirx.transform:StmtSimplify")
def keeping_nan(function: Any) -> Any:
    return rewrite(function, tirx.Sub, _zero_if_finite)


def _zero_if_finite(difference: Any) -> Any:
    """A difference in disguise would not do: it may be fused with a product, and then is not 0."""
    dtype = str(difference.ty.dtype)
    if dtype not in ("float16", "bfloat16", "float32", "float64"):
        return difference
    if not tvm_ffi.structural_equal(difference.a, difference.b):
        return difference
    wide = "float64" if dtype == "float64" else "float32"
    is_finite = tirx.abs(difference.a.astype(wide)) < tirx.const(math.inf, wide)
    return tirx.Select(is_finite, tirx.const(0, wide), tirx.const(math.nan, wide)).astype(dtype)
