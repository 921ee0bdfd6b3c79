"""The iterator analysis misreads a quotient or a remainder of an index that counts down.

It moves the negative scale into the divisor and pads as if that were positive, so
`iter_map_simplify([(5 - i) % 3], {i: Range(0, 4)})` gives `i % -3 * -1`. FlattenBuffer asks it
about every index: a flip after a pad, a repeat or a reshape reads the wrong elements, or outside
its buffer.
"""

from collections.abc import Sequence
from typing import Any

from fuzz.fixes.simplifier._hiding import iterators_in, scaled_terms, unresolved_as_iterator

ENTRY = "16e176"
FAULT = "src/sym/iter_affine_map.cc", "iter_map_simplify: IterMapRewriter::SplitFloorModConst"


@unresolved_as_iterator
def counts_down(division: Any, others: Sequence[Any], starts: dict[Any, Any]) -> bool:
    return any(scale < 0 and iterators_in(term, starts) for term, scale in scaled_terms(division.a))
