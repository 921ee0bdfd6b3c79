"""For an offset in a dividend, the iterator analysis pads the whole iterator beneath it.

That shifts every other quotient and remainder of the same iterator: `(i % 4 + 1) // 2` becomes
`(i + 1) % 4 // 2`. In a fused loop a column's offset moves into the row, so a circular pad takes
its last column from the next row.
"""

from collections.abc import Sequence
from typing import Any

from tvm import tirx

from fuzz.fixes.simplifier._hiding import iterators_in, scaled_terms, unresolved_as_iterator

ENTRY = "d103d7"
FAULT = "src/sym/iter_affine_map.cc", "IterMapRewriter::PadDividendToDivisor"


@unresolved_as_iterator
def shifts_another(division: Any, others: Sequence[Any], starts: dict[Any, Any]) -> bool:
    # An index that counts down is misread before it comes to be padded.
    is_falling = any(n < 0 and iterators_in(term, starts) for term, n in scaled_terms(division.a))
    if is_falling or not _has_an_offset(division, starts):
        return False
    own = iterators_in(division.a, starts)
    return any(own & iterators_in(each.a, starts) for each in others if not each.same_as(division))


def _has_an_offset(division: Any, starts: dict[Any, Any]) -> bool:
    offset = 0
    for term, scale in scaled_terms(division.a):
        first = starts.get(term, term)
        if isinstance(first, tirx.IntImm):
            offset += scale * int(first)
        elif term in starts or not iterators_in(term, starts):
            return True
    is_known = isinstance(division.b, tirx.IntImm) and int(division.b) != 0
    return bool(offset % int(division.b) if is_known else offset)
