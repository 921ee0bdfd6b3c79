"""The canonical simplifier writes `x // a % b` as `x % (a * b) // a`.

It fails where that product does not fit the type of `x`.
"""

from typing import Any

from tvm import tirx

from fuzz.fixes.kit import before_pass, rewrite
from fuzz.fixes.simplifier._hiding import scaled_terms

ENTRY = "e2f0f9"
FAULT = "src/sym/canonical_simplify.cc", "CanonicalSimplifier::Impl::SplitModConst"


# The first pass, since many that follow it simplify. RemoveAssume may come before it.
@before_pass("tvm.tirx.transform:RemoveAssume")
@before_pass("tvm.s_tir.transform:CanonicalizeLoop")
def with_quotients_veiled(function: Any) -> Any:
    def edited(remainder: Any) -> Any:
        if not isinstance(remainder.b, tirx.IntImm):
            return remainder
        divisor, limit = _divisor_of(remainder.a), 2 ** (remainder.ty.dtype.bits - 1)
        if not 1 < divisor < limit <= divisor * remainder.b.value:
            return remainder
        # The simplifier does not see through it. A `Let` would not survive in a view's offset.
        return type(remainder)(remainder.a ^ 0, remainder.b)

    return rewrite(function, (tirx.FloorMod, tirx.Mod), edited)


def _divisor_of(dividend: Any) -> int:
    """The largest by which one of its terms is divided, in all."""

    def of(term: Any) -> int:
        if isinstance(term, tirx.FloorDiv | tirx.Div) and isinstance(term.b, tirx.IntImm):
            # It does not look into a division by a negative number.
            return int(term.b) * _divisor_of(term.a) if int(term.b) > 0 else 1
        return _divisor_of(term.a) if isinstance(term, tirx.FloorMod | tirx.Mod) else 1

    return max(of(term) for term, _ in scaled_terms(dividend))
