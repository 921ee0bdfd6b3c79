"""The iterator analysis takes every divisor for positive.

It pads and splits an iterator by a negative one, and `i % -4` gets the wrong values.
"""

from collections.abc import Sequence
from typing import Any

from tvm import tirx

from fuzz.fixes.simplifier._hiding import iterators_in, unresolved_as_iterator

ENTRY = "2ba924"
FAULT = "src/sym/iter_affine_map.cc", "IterMapRewriter::PadDividendToDivisor"


@unresolved_as_iterator
def is_by_a_negative(division: Any, others: Sequence[Any], starts: dict[Any, Any]) -> bool:
    is_negative = isinstance(division.b, tirx.IntImm) and int(division.b) < 0
    return is_negative and bool(iterators_in(division.a, starts))
