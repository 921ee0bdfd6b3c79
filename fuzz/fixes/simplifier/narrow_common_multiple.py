"""The iterator analysis makes the common multiple of an iterator's divisors an int32 literal.

It does so for an int64 index too, and fails where that does not fit.
"""

import math
from collections.abc import Sequence
from typing import Any

from tvm import tirx

from fuzz.fixes.simplifier._hiding import iterators_in, scaled_terms, unresolved_as_iterator

ENTRY = "17f880"
FAULT = "src/sym/iter_affine_map.cc", "ApproxLeastCommonMultiple"


@unresolved_as_iterator
def exceeds_int32(division: Any, others: Sequence[Any], starts: dict[Any, Any]) -> bool:
    # Two small periods have a small multiple.
    if str(division.ty.dtype) != "int64" or _period(division) < 2**15:
        return False
    own = iterators_in(division.a, starts)
    periods = (_period(each) for each in others if own & iterators_in(each.a, starts))
    return math.lcm(*periods) >= 2**31


def _period(division: Any) -> int:
    """Its divisor, counted in steps of the iterator."""
    divisor = abs(int(division.b)) if isinstance(division.b, tirx.IntImm) else 1
    return divisor * _step(division.a)


def _step(dividend: Any) -> int:
    def of(term: Any) -> int:
        if isinstance(term, tirx.FloorDiv):
            return _period(term)
        return _step(term.a) if isinstance(term, tirx.FloorMod) else 1

    return max(of(term) for term, _ in scaled_terms(dividend))
