"""A model's symbolic extents, which may be expressions such as `2*n`."""

import re
from collections.abc import Collection, Iterable, Mapping

import simpleeval

from generators.inputs import Input, sizes_of

NAME = re.compile(r"[^\W\d][\w.]*")
# A size at which any usual expression has a whole value.
_DIVISIBLE = 2**10 * 3**2 * 5 * 7


def value_of(dimension: str, sizes: Mapping[str, int]) -> int | None:
    """None unless it is arithmetic on these names that comes to an extent."""
    numbers = NAME.sub(lambda name: str(sizes.get(name[0], "unknown")), dimension)
    try:
        value = simpleeval.simple_eval(numbers, functions={}, names={})
        return int(value) if value >= 0 and value == int(value) else None
    except (simpleeval.InvalidExpression, SyntaxError, ArithmeticError, TypeError, ValueError):
        return None


def free(dimensions: Collection[str]) -> list[str]:
    """Those that are not arithmetic on the others, and so can be given any size."""
    sizes = plain(dict.fromkeys(dimensions, _DIVISIBLE))
    return [d for d in dimensions if d in sizes or not value_of(d, sizes)]


def completed(dimensions: Iterable[str], sizes: Mapping[str, int]) -> dict[str, int] | None:
    """From those of the free ones. None unless every expression comes to a positive extent."""
    found = {d: sizes[d] if d in sizes else value_of(d, plain(sizes)) or -1 for d in dimensions}
    return None if -1 in found.values() else found


def plain(sizes: Mapping[str, int]) -> dict[str, int]:
    return {name: size for name, size in sizes.items() if NAME.fullmatch(name)}


def sizes_agree(inputs: Iterable[Input]) -> bool:
    sizes = sizes_of(inputs)
    return all(value_of(name, plain(sizes)) == size for name, size in sizes.items())
