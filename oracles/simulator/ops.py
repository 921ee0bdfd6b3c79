"""The table of pure instructions, and the rules by which undefined bits pass through them."""

import functools
import itertools
import operator
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from oracles.simulator.values import UNKNOWN, DType, Value, all_bits, choose, partial, parts, raw

# (function, operands, their undefined bits, one result) -> that result's undefined bits
Rule = Callable[[Callable[..., Value], Sequence[Value], Sequence[Value], Value], Value]


def _any(bits: Sequence[Value]) -> Value:
    return functools.reduce(operator.or_, (raw(b) != 0 for b in bits), np.False_)


def mixes(_: object, __: object, bits: Sequence[Value], result: Value) -> Value:
    """Any undefined bit spoils the whole result."""
    return all_bits(_any(bits), result.dtype)


def moves(*data: int) -> Rule:
    """The operands at `data` are only moved about, as the others direct."""

    def rule(
        fn: Callable[..., Value], values: Sequence[Value], bits: Sequence[Value], result: Value
    ) -> Value:
        moved = fn(*(bits[i] if i in data else value for i, value in enumerate(values)))
        control = [b for i, b in enumerate(bits) if i not in data]
        return raw(moved) | all_bits(_any(control), result.dtype)

    return rule


def bitwise(
    fn: Callable[..., Value], values: Sequence[Value], bits: Sequence[Value], result: Value
) -> Value:
    """Exact, where each result bit depends only on the same bit of each operand."""
    options = [(value, value ^ b) for value, b in zip(values, bits, strict=True)]
    changes = (fn(*operands) ^ result for operands in itertools.product(*options))
    return functools.reduce(operator.or_, changes)


def carries(_: object, __: object, bits: Sequence[Value], result: Value) -> Value:
    """An undefined bit spoils only those above it."""
    union = functools.reduce(operator.or_, (b.astype(result.dtype) for b in bits))
    return union | -union


def product(_: object, values: Sequence[Value], bits: Sequence[Value], result: Value) -> Value:
    """Like `carries`, but a defined zero factor hides the other."""
    live = [(values[i] | bits[i]) != 0 for i in (0, 1)]
    return carries(_, _, [bits[0] * live[1], bits[1] * live[0], *bits[2:]], result)


def selects(_: object, values: Sequence[Value], bits: Sequence[Value], __: Value) -> Value:
    either = raw(bits[0]) | raw(bits[1]) | (raw(values[0]) ^ raw(values[1]))
    return choose(bits[2], either, raw(choose(values[2], bits[0], bits[1])))


class Op(NamedTuple):
    fn: Callable[..., Value]  # returns a tuple if there are several results
    inputs: tuple[DType, ...]
    rule: Rule = mixes
    cost: int = 1  # roughly, in passes over the lanes
    results: int = 1

    def track(self, *operands: Value) -> Value:
        """`fn`, for operands that may have undefined bits."""
        values, bits, origins = zip(*map(parts, operands), strict=True)
        origin = np.int64(0)
        for b, source in zip(bits, origins, strict=True):
            origin = choose((raw(b) != 0) & (origin != UNKNOWN), source, origin)
        result = self.fn(*values)
        if self.results == 1:
            return partial(result, self.rule(self.fn, values, bits, result), origin)
        return tuple(
            partial(one, self.rule(lambda *v, i=i: self.fn(*v)[i], values, bits, one), origin)
            for i, one in enumerate(result)
        )


Builder = Callable[..., Op | None]
_TABLE: list[tuple[str, Builder]] = []


def instruction(pattern: str) -> Callable[[Builder], Builder]:
    """Adds a row: the builder gets the pattern's groups, with "" for those that are absent."""

    def add(builder: Builder) -> Builder:
        _TABLE.append((pattern, builder))
        return builder

    return add


@functools.cache
def lookup(opcode: str) -> Op | None:
    for pattern, builder in _TABLE:
        if match := re.fullmatch(pattern, opcode):
            return builder(*match.groups(""))
    return None
