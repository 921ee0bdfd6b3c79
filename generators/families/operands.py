"""The operands and arguments of one call to another library's operator."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from generators import dtypes
from generators.inputs import Fill, Input, Mode
from generators.ops.draw import Choices, Range, Shape

T = TypeVar("T")
_EXTENTS = (1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 9, 12, 33)
_MOST_ELEMENTS = 600


class First(NamedTuple):
    """What a call's first operand may be."""

    ranks: tuple[int, int] = (0, 4)
    within: Range = (-4, 4)
    mode: Mode | None = None
    # The least extent of the axes after the first two.
    least_spatial: int = 1
    longest: int = _EXTENTS[-1]


IMAGE = First((4, 4), least_spatial=3)
SPATIAL = First((3, 5), least_spatial=3)
WITH_AXES, MATRIX, MATRICES = First((1, 4)), First((2, 2)), First((2, 4))
POSITIVE, UNIT = First(within=(0.25, 6)), First(within=(-0.9, 0.9), mode="real")
DISTINCT = First((1, 4), within=(-60, 60), mode="distinct")


class Operands:
    """A row reads these while it writes its call. A property is drawn once, a method each time."""

    def __init__(self, choices: Choices, first: First, dtype: str) -> None:
        self.choices, self.first, self.dtype = choices, first, dtype
        self.between, self.flag = choices.between, choices.flag
        self.inputs: list[Input] = []
        self.mode: Mode = first.mode or ("whole" if choices.flag() else "real")
        self.rank = choices.between(*first.ranks)
        extents: list[int] = []
        for axis in range(self.rank):
            room = _MOST_ELEMENTS / math.prod(extents) / 2 ** (self.rank - axis - 1)
            extent = choices.pick([n for n in _EXTENTS if n <= min(room, first.longest)] or [1])
            extents.append(max(extent, first.least_spatial if axis > 1 else 1))
        self.shape: Shape = tuple(extents)
        self.x = self.like()

    def pick(self, *options: T) -> T:
        return self.choices.pick(options)

    def tensor(
        self, *shape: int, within: Range = (-2, 2), dtype: str = "", mode: Mode | None = None
    ) -> str:
        seed, (low, high) = self.choices.seed(), within
        fill = Fill(mode=mode or self.mode, seed=seed, low=low, high=high)
        name = f"x{len(self.inputs)}"
        self.inputs.append(Input(name=name, shape=shape, dtype=dtype or self.dtype, data=fill))
        return name

    def given(self, array: np.ndarray) -> str:
        self.inputs.append(Input.of(f"x{len(self.inputs)}", array))
        return self.inputs[-1].name

    def like(self) -> str:
        return self.tensor(*self.shape, within=self.first.within)

    def other(self, within: Range | None = None, dtype: str = "") -> str:
        """One that broadcasts to the first."""
        kept = self.shape[self.between(0, self.rank) :] if self.flag() else self.shape
        shape = (1 if self.choices.chance(0.2) else n for n in kept)
        return self.tensor(*shape, within=within or self.first.within, dtype=dtype)

    def mask(self) -> str:
        return self.other((0, 1), "bool")

    def divisor(self) -> str:
        is_signed = self.dtype not in dtypes.UNSIGNED
        return self.other((-5, -1) if is_signed and self.flag() else (1, 5))

    def per_channel(self, within: Range = (-2, 2)) -> str:
        return self.tensor(self.shape[1], within=within)

    def indices(self, *shape: int, below: int, signed: bool = False) -> str:
        within = (-below if signed else 0, below - 1)
        return self.tensor(*shape, within=within, dtype="int64", mode="whole")

    @cached_property
    def distinct_indices(self) -> tuple[str, Shape]:
        """Along `axis`, with no place named twice, and their shape."""
        order = np.argsort(np.random.RandomState(self.choices.seed()).rand(*self.shape), self.axis)
        taken = order.take(range(self.between(1, self.extent)), self.axis)
        return self.given(taken), taken.shape

    def scalar(self) -> int | float:
        return self.pick(2, 3, -1, -2, 0.5, -1.5, 2.0)

    def size(self) -> int:
        return self.pick(1, 2, 3, 4, 5, 7)

    def _signed(self, axis: int) -> int:
        return axis - self.rank if self.choices.chance(0.4) else axis

    @cached_property
    def axis(self) -> int:
        return self._signed(self.between(0, self.rank - 1))

    @property
    def extent(self) -> int:
        return self.shape[self.axis]

    def along(self, extent: int) -> Shape:
        """The first operand's shape, with this extent on `axis`."""
        return tuple(extent if a == self.axis % self.rank else n for a, n in enumerate(self.shape))

    def position(self, beyond: int = 0) -> int:
        """On `axis`, from either end."""
        return self.between(-self.extent - beyond, self.extent - 1 + beyond)

    def permutation(self) -> list[int]:
        return self.choices.shuffled(range(self.rank))

    @cached_property
    def axes(self) -> list[int]:
        return [*map(self._signed, self.permutation()[: self.between(1, self.rank)])]

    @cached_property
    def trailing(self) -> list[int]:
        return list(self.shape[self.between(0, self.rank - 1) :])

    @cached_property
    def groups(self) -> int:
        return self.pick(*(n for n in range(1, self.shape[1] + 1) if self.shape[1] % n == 0))

    def reshaped(self) -> list[int]:
        cut = self.between(0, self.rank)
        shape = self.choices.shuffled([math.prod(self.shape[:cut]), *self.shape[cut:]])
        return [-1, *shape[1:]] if self.flag() else shape

    def parts(self) -> list[int]:
        """Extents that add up to that of `axis`."""
        first = self.between(1, self.extent)
        return [n for n in (first, self.extent - first) if n]

    def each_spatial(self, low: int, high: int, times: int = 1) -> list[int]:
        return [self.between(low, high) for _ in range((self.rank - 2) * times)]

    @cached_property
    def window(self) -> list[int]:
        return self.each_spatial(1, 3)

    def each(self, options: Sequence[T], count: int) -> list[T]:
        return [self.choices.pick(options) for _ in range(count)]


def with_a_symbol(
    choices: Choices, inputs: Sequence[Input], share: float = 0.2, fixed: Sequence[Shape] = ()
) -> tuple[Input, ...]:
    """Now and then, with a symbol wherever the inputs have the first one's leading extent.

    A longer leading extent of another input may be derived from it, such as `2*n`. `fixed` has
    the shapes of the constant operands.
    """
    extent = inputs[0].shape[0] if inputs and inputs[0].shape else 0
    # Relax cannot broadcast a symbol with a number, which would hide the operator's own code.
    elsewhere = {n for shape in (*(each.shape[1:] for each in inputs), *fixed) for n in shape}
    if extent < 2 or extent in elsewhere or not choices.chance(share):
        return tuple(inputs)
    names: dict[Shape, str] = {(extent,): "n"}
    for longer in sorted({each.shape[0] for each in inputs if each.shape} - elsewhere):
        if longer > extent and choices.flag():
            times, more = divmod(longer, extent)
            names[longer,] = f"{times}*" * (times > 1) + "n" + f"+{more}" * bool(more)
    return tuple(
        each.but(symbols=(names[each.shape[:1]], *[None] * len(each.shape[1:])))
        if each.shape[:1] in names
        else each
        for each in inputs
    )
