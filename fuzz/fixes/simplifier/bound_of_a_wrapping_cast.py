"""The bounds of a cast are those of its operand, cut to the new type's range, as if none wrapped.

So an int32 that is made of a uint32 is taken for one that is not negative.
"""

import functools
from typing import Any

import numpy as np
import tvm
from tvm import tirx

from fuzz.fixes.codegen._kernels import constant_like, element_of
from fuzz.fixes.kit import before_pass, rewrite
from fuzz.fixes.tir._statements import loop_analyzer

ENTRY = "e30243"
FAULT = "src/sym/const_int_bound.cc", "ConstIntBoundAnalyzer::Impl::VisitExpr_(CastNode)"


# The first pass, since many that follow it simplify. RemoveAssume may come before it.
@before_pass("tvm.tirx.transform:RemoveAssume")
@before_pass("tvm.s_tir.transform:CanonicalizeLoop")
def with_no_bounds(function: Any) -> Any:
    analyzer = functools.cache(lambda: loop_analyzer(function))

    def edited(cast: Any) -> Any:
        return cast ^ constant_like(cast, 0) if _is_misjudged(cast) and not fits(cast) else cast

    def fits(cast: Any) -> bool:
        bound, dtype = analyzer().const_int_bound(cast.value), element_of(cast)
        # An unknown bound is the greatest int64.
        most = min(np.iinfo(dtype).max, 2**63 - 2)
        return bool(bound.min_value >= np.iinfo(dtype).min and bound.max_value <= most)

    return rewrite(function, tirx.Cast, edited)


@before_pass("tvm.tirx.transform:StmtSimplify")
def ahead_of_the_pipeline(function: Any) -> Any:
    return function if "target" in function.attrs else with_no_bounds(function)


def _is_misjudged(cast: Any) -> bool:
    source, target = element_of(cast.value), element_of(cast)
    # TVM assumes that an index fits either of these.
    if not ("int" in source and "int" in target) or {source, target} == {"int32", "int64"}:
        return False
    bits, new_bits = cast.value.ty.dtype.bits, cast.ty.dtype.bits
    was_signed, is_signed = source.startswith("int"), target.startswith("int")
    keeps_its_value = source == target or (new_bits > bits and is_signed >= was_signed)
    # All that is known of a load is its type's range, which may hold the whole of the new one.
    covers_it = bits >= new_bits + (was_signed > is_signed) and was_signed >= is_signed
    is_unknown = isinstance(cast.value, tvm.ir.TensorLoad) and covers_it
    return min(bits, new_bits) >= 8 and not (keeps_its_value or is_unknown)
