"""Finds where the error interval of a value holds a break: a pole or a jump of what uses it."""

from typing import NamedTuple

from generators.arithmetic import Pieces
from generators.dtypes import Array, ArrayModule

# Samples do not find the worst combination of errors, and a pole does harm from a distance. So a
# break counts if it is within this many widths of their range.
_REACH = 1
# Which of the program's results it is for, and which of that one's breaks. They are counted for
# each result, since a break that is held makes an exact result inexact, and so gives it one more.
Site = tuple[int, int]


class _Interval(NamedTuple):
    low: Array
    high: Array
    pieces: Pieces


class Breaks:
    """Shared by the samples of one program."""

    def __init__(self, xp: ArrayModule) -> None:
        self.xp = xp
        self._intervals: dict[Site, _Interval] = {}
        # For each site that has any, the elements whose interval holds a break.
        self.held: dict[Site, Array] = {}

    def note(self, site: Site, at: Array, pieces: Pieces) -> None:
        low, high, _ = self._intervals.get(site, (at, at, pieces))
        self._intervals[site] = _Interval(self.xp.fmin(low, at), self.xp.fmax(high, at), pieces)

    def find_more(self) -> bool:
        found = False
        for site, (low, high, pieces) in self._intervals.items():
            # A sample that is infinite has jumped already, and says nothing of the other end.
            margin = _REACH * self.xp.where(self.xp.isfinite(high - low), high - low, 0.0)
            holds = (low < high) & (pieces(low - margin) != pieces(high + margin))
            before = self.held.get(site, False)
            if (holds > before).any():
                self.held[site], found = holds | before, True
        return found
