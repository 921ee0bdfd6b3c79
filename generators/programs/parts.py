"""A user's model, in any format, as parts that can each be judged alone."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from generators import dtypes
from generators.case import Case, Program
from generators.shrinkers.dataflow import Wiring

# The positions of some nodes in their model.
Place = tuple[int, ...]

# A constant of up to so many elements may be a shape, an axis or an exponent.
PARAMETER_SIZE = 8
_LONGEST_CHAIN = 6


class Part(NamedTuple):
    # For each part of this form in the model: what it is called, and where it is.
    names: list[str]
    places: list[Place]
    # One, unless its values at one size do not suit another. None if it cannot be made a model.
    cases: list[Case]
    # An extent that the model computes is a symbol of its own, of which TVM can prove less.
    has_new_symbols: bool = False


class Model(Program):
    @abstractmethod
    def parts(self, case: Case[Any], places: Sequence[Place] = ()) -> list[Part]:
        """These, or each node and then each chain that TVM may fuse. One part for each form."""

    @abstractmethod
    def place_behind(self, case: Case[Any], node: str) -> tuple[str, Place]:
        """What to call the node that the importer failed on, and what leads up to it."""

    @property
    def is_in_a_file(self) -> bool:
        """So it can be neither reduced nor stored."""
        return False

    def copied(self, case: Case[Any]) -> Case | None:
        """For one that is in a file: the same nodes as plain data, unless they are too large."""
        return None


def chains(live: Mapping[int, Wiring], products: Container[int]) -> Iterator[Place]:
    """Runs of nodes in which each is the only reader of the one before.

    TVM fuses what follows one of the `products` into it, and it into nothing.
    """
    readers = defaultdict(set)
    for n, node in live.items():
        for name in node.operands:
            readers[name].add(n)
    open_: dict[int, Place] = {}
    for n, node in live.items():
        chain = (*open_.pop(n, ()), n)
        after = {reader for name in node.results for reader in readers[name]} - open_.keys()
        has_one = sum(len(readers[name]) for name in node.results) == len(after) == 1
        if has_one and min(after) not in products and len(chain) < _LONGEST_CHAIN:
            open_[min(after)] = chain
        elif len(chain) > 1:
            yield chain


def stands_for(repeated: np.ndarray, real: np.ndarray) -> bool:
    """Integers may be indices or shapes, which hold only at their own size."""
    if repeated.shape != real.shape:
        return False
    if real.dtype.name not in dtypes.INTEGERS or np.array_equal(repeated, real):
        return True
    is_within = real.min() <= repeated.min() and repeated.max() <= real.max()
    return bool(is_within and (real.ndim > 1 or real.size > PARAMETER_SIZE))
