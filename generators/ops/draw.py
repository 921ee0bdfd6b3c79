"""The choices that a row makes when it draws its operands and attributes."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from random import Random
from typing import TypeVar

import numpy as np

from generators.arithmetic import require
from generators.inputs import Mode

T = TypeVar("T")
Shape = tuple[int, ...]
Range = tuple[float, float]
MAX_RANK = 5


class Choices:
    """Random choices, all made through one function that picks a number below its argument."""

    def __init__(self, below: Callable[[int], int]) -> None:
        self.below = below

    def between(self, low: int, high: int) -> int:
        require(low <= high, "there is nothing to choose from")
        return low + self.below(high - low + 1) if low < high else low

    def chance(self, probability: float) -> bool:
        return self.below(256) >= 256 * (1 - probability)

    def despite(self, entry: str) -> bool:
        """Whether to draw what that entry's bug, which has no fix, nearly always stops."""
        return self.chance(1 / 16)

    def flag(self) -> bool:
        return bool(self.below(2))

    def pick(self, options: Sequence[T]) -> T:
        return options[self.between(0, len(options) - 1)]

    def weighted(self, weights: Mapping[T, int]) -> T:
        return self.pick([option for option, weight in weights.items() for _ in range(weight)])

    def shuffled(self, options: Iterable[T]) -> list[T]:
        left = list(options)
        return [left.pop(self.between(0, len(left) - 1)) for _ in range(len(left))]

    def seed(self) -> int:
        return self.below(2**16)

    def forked(self) -> "Choices":
        """Any number of further choices, all decided by a few of these."""
        return Choices(Random(self.seed() << 16 | self.seed()).randrange)


class Draw(Choices, ABC):
    """Each call of `tensor`, `operand` or `given` adds the node's next operand."""

    # The dtype of the node's data operands.
    dtype: str
    # The most steps that one thread should loop for.
    longest_loop: int

    @abstractmethod
    def tensor(
        self,
        ranks: tuple[int, int] = (0, MAX_RANK),
        within: Range | None = None,
        *,
        most: int | None = None,
        suggest: Callable[[], Sequence[int]] | None = None,
        mode: Mode | None = None,
    ) -> Shape:
        """The first operand, of at most `most` elements. Returns the shape that it has.

        `within`, `suggest` and `mode` describe it if it is a new input.
        """

    @abstractmethod
    def operand(
        self,
        shape: Sequence[int],
        within: Range | None = None,
        *,
        dtype: str | None = None,
        mode: Mode | None = None,
    ) -> None:
        """An operand of this shape: an earlier value that fits, or a new input."""

    @abstractmethod
    def given(self, array: np.ndarray) -> None:
        """A new input with exactly these values."""

    @abstractmethod
    def extent(self, most: int) -> int:
        """An extent for a new axis. It is 0 only in a family that asks for empty tensors."""

    def signed(self, axis: int, rank: int) -> int:
        """The axis, at times counted from the end."""
        return axis - rank if self.chance(0.35) else axis

    def axis(self, shape: Shape, looped: bool = False) -> int:
        """Any axis, or with `looped` one that is short enough for a thread to run along."""
        fitting = [i for i, n in enumerate(shape) if not looped or n <= self.longest_loop]
        return self.signed(self.pick(fitting), len(shape))

    def axes(self, shape: Shape) -> list[int]:
        """Some axes, in any order, that together are short enough for a thread to run along."""
        chosen, steps = [], 1
        for axis in self.shuffled(range(len(shape)))[: self.pick((1, 1, 1, 2, 2, 3, 4))]:
            if steps * shape[axis] <= self.longest_loop:
                chosen.append(axis)
                steps *= shape[axis]
        require(chosen, "no axis is short enough")
        ordered = chosen if self.chance(0.2) else sorted(chosen)
        return [self.signed(axis, len(shape)) for axis in ordered]

    def broadcastable(self, shape: Shape) -> Shape:
        """A shape that broadcasts with this one: the same, a smaller or a larger."""
        if self.chance(0.45):
            return shape
        kept = shape[self.between(0, len(shape)) :] if self.flag() else shape
        changed = [(self.extent(4) if n == 1 else 1) if self.chance(0.35) else n for n in kept]
        grows = len(kept) == len(shape) < MAX_RANK and self.chance(0.15)
        return (self.extent(4), *changed) if grows else tuple(changed)

    def index_dtype(self) -> str:
        return self.pick(("int64", "int64", "int32"))
