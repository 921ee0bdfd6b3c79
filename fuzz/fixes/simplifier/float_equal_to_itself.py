"""The simplifier takes `x == x` for true of floats too, where NaN should make it false.

PyTorch decomposes isfinite and isnan into such comparisons.
"""

from typing import Any

import tvm_ffi
from tvm import tirx

from fuzz.fixes.kit import before_pass, rewrite

ENTRY = "003b5a"
FAULT = "src/sym/rewrite_simplify.cc", "RewriteSimplifier::Impl::VisitExpr_(EQNode)"


@before_pass("tvm.s_tir.transform:StmtSimplify")
@before_pass("tvm.tirx.transform:StmtSimplify")
def minding_nan(function: Any) -> Any:
    return rewrite(function, (tirx.EQ, tirx.NE, tirx.LE, tirx.GE), _unless_nan)


def _unless_nan(comparison: Any) -> Any:
    dtype = str(comparison.a.ty.dtype)
    is_float = dtype in ("float16", "bfloat16", "float32", "float64")
    if not (is_float and tvm_ffi.structural_equal(comparison.a, comparison.b)):
        return comparison
    is_nan = tirx.isnan(comparison.a.astype("float64" if dtype == "float64" else "float32"))
    return is_nan if isinstance(comparison, tirx.NE) else tirx.Not(is_nan)
