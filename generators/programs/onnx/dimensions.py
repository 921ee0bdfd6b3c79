"""A model's symbolic extents, which may be expressions such as `2*n`."""

import re
from collections.abc import Collection, Iterable, Mapping

import simpleeval

from generators.inputs import Input

NAME = re.compile(r"[^\W\d][\w.]*")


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
    names = set(filter(NAME.fullmatch, dimensions))
    return [d for d in dimensions if d in names or not {*NAME.findall(d)} <= names]


def sizes_of(inputs: Iterable[Input]) -> dict[str, int]:
    return {s: n for t in inputs for s, n in zip(t.symbols, t.shape, strict=False) if s}


def plain(sizes: Mapping[str, int]) -> dict[str, int]:
    return {name: size for name, size in sizes.items() if NAME.fullmatch(name)}


def sizes_agree(inputs: Iterable[Input]) -> bool:
    sizes = sizes_of(inputs)
    return all(value_of(name, plain(sizes)) == size for name, size in sizes.items())
