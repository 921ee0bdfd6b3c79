"""RenormalizeSplitPattern turns `x % -12 // 4` into `x // 4 % -3`.

That holds only where the modulus and the divisor have the same sign.
"""

from typing import Any

from tvm import tirx

from fuzz.fixes.simplifier._hiding import hidden_from, parts_in, scaled_terms

ENTRY = "a1b6ad"
FAULT = "src/s_tir/transform/renormalize_split_pattern.cc", "SplitPatternReNormalizer::VisitExpr_"


@hidden_from("tvm.s_tir.transform:RenormalizeSplitPattern")
def remainders_of_another_sign(function: Any) -> list[Any]:
    return [
        term
        for quotient in parts_in(function.body, tirx.FloorDiv)
        for term, _ in scaled_terms(quotient.a)
        if isinstance(term, tirx.FloorMod) and _constant(term.b) * _constant(quotient.b) < 0
    ]


def _constant(divisor: Any) -> int:
    scalar = divisor.value if isinstance(divisor, tirx.Broadcast) else divisor
    return int(scalar) if isinstance(scalar, tirx.IntImm) else 0
