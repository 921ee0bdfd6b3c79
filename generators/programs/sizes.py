"""The sizes at which a model's named dimensions are tried, in any format."""

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

from generators.inputs import LARGE_EXTENT, MADE_EXTENT, MAX_ELEMENTS, Input

Sizes = dict[str, int]
Asked = Mapping[str, tuple[int, ...]]

# The first that the model takes. 37 is over a warp, and fills no tile.
_ODD = (37, 9, 5, MADE_EXTENT)
# For a model that takes no odd size. Each is an odd multiple of what such a model may need.
_EVEN = (36, 40, 96, 12, 8, 4, 2)
# In all the values of a run at a size that we choose, unless the first run has more.
_MOST_ELEMENTS = 2**24


class OtherSizes(ABC):
    """For a model whose first run has these inputs, sizes and number of elements."""

    def __init__(
        self,
        inputs: Sequence[Input],
        own: Sizes,
        names: Sequence[str],
        elements: int,
        ranges: Mapping[str, tuple[int, float]],
    ) -> None:
        """`names` are those that are free. The rest of `own` follows from them."""
        self.inputs, self.own, self.names, self._elements = tuple(inputs), own, names, elements
        self.ranges = {name: ranges.get(name, (0, math.inf)) for name in names}
        self._tried: dict[tuple[int, ...], bool] = {}

    @abstractmethod
    def _with_the_rest(self, sizes: Sizes) -> Sizes | None:
        """With those that follow from the free ones, if they have a value."""

    @abstractmethod
    def _takes(self, sizes: Sizes, *, is_asked: bool) -> bool:
        """Whether its reference runs it."""

    @abstractmethod
    def _is_possible(self, sizes: Sizes) -> bool:
        """For a dry run, by its shapes alone."""

    def reruns(self, asked: Asked) -> list[Sizes]:
        """Every combination that was asked for, each other name alone, and then all at once."""
        others = [name for name in self.names if name not in asked]
        combinations = [
            dict(zip(asked, e, strict=True)) for e in itertools.product(*asked.values())
        ]
        runs = [self._as_asked(sizes, others) for sizes in combinations]
        start = next(filter(None, runs), self.own)
        for name in others:
            runs += [self._taken(start | self._least([name])), self._odd(start, name, others)]
        runs.append(self._taken(start | self._least(others)))
        distinct = {(*sizes.values(),): sizes for sizes in runs if sizes and sizes != self.own}
        return [*distinct.values()]

    def left_out(self, asked: Asked, reruns: Sequence[Sizes]) -> list[tuple[str, int]]:
        """The sizes that were asked for, and that the model does not take."""
        runs = self.own, *reruns
        return [
            (name, n) for name in asked for n in sorted({*asked[name]} - {r[name] for r in runs})
        ]

    def dry_runs(self) -> list[Sizes]:
        """For each name the largest size that the model can have, with the others small."""
        small = self._taken(self._least(self.names)) or self.own
        found = {}
        for name in self.names:
            # Only a name that the reference has let change is free: shapes alone do not tell.
            if other := self._odd(self.own, name, self.names):
                tied = [each for each in self.names if other[each] != self.own[each]]
                steps = {unit << n for unit in (1, self.own[name] or 1) for n in range(18)}
                steps |= {*self._greatest(name)}
                ladder = [
                    *sorted((n for n in steps if other[name] < n <= LARGE_EXTENT), reverse=True)
                ]
                choices = (self._completed(small | dict.fromkeys(tied, n)) for n in ladder)
                sizes = next(filter(self._is_possible, filter(None, choices)), other)
                found[(*sizes.values(),)] = sizes
        return [*found.values()]

    def _as_asked(self, sizes: Sizes, others: Sequence[str]) -> Sizes | None:
        """Other names may have to equal one that was given."""
        alike = (dict.fromkeys(others, size) | sizes for size in sizes.values())
        return next(filter(None, (self._taken(e, is_asked=True) for e in (sizes, *alike))), None)

    def _odd(self, start: Sizes, name: str, others: Sequence[str]) -> Sizes | None:
        """Alone if it can, and otherwise with the names that have its size."""
        own, elements = start[name], self._elements
        most = max(own * _MOST_ELEMENTS // max(elements, 1), own + 2, MADE_EXTENT)
        # A feed's large size may be near the least that the model takes.
        last = (n - k for n in self._greatest(name) for k in (1 - n % 2, n % 2) if n > k)
        sizes = [n for n in (*_ODD, own + 1 + own % 2, *_EVEN, 2 * own, *last) if n != own]
        sizes.sort(key=lambda n: n > most)
        groups = [name], [each for each in others if start[each] == own]
        choices = (start | dict.fromkeys(group, n) for n in sizes for group in groups)
        return next(filter(None, map(self._taken, choices)), None)

    def _completed(self, sizes: Sizes) -> Sizes | None:
        sizes = {name: (self.own | sizes)[name] for name in self.names}
        is_within = all(low <= sizes[name] <= high for name, (low, high) in self.ranges.items())
        return self._with_the_rest(sizes) if is_within else None

    def _least(self, names: Sequence[str]) -> Sizes:
        return {name: max(self.ranges[name][0], 1) for name in names}

    def _greatest(self, name: str) -> list[int]:
        return [int(most) for most in self.ranges[name][1:] if most < math.inf]

    def _taken(self, changes: Sizes, *, is_asked: bool = False) -> Sizes | None:
        """All the sizes, if the model takes them."""
        if (sizes := self._completed(changes)) is None:
            return None
        if any(math.prod(tensor.shape_at(sizes)) > MAX_ELEMENTS for tensor in self.inputs):
            return None
        if (key := (*sizes.values(), is_asked)) not in self._tried:
            self._tried[key] = self._takes(sizes, is_asked=is_asked)
        return sizes if self._tried[key] else None
