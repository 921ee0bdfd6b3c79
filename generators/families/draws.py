"""The choices that the strategies of the TIR families share."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

from hypothesis import strategies as st

from generators.build import Build
from generators.inputs import Fill, Mode

T = TypeVar("T")


def pick(draw: st.DrawFn, options: Sequence[T]) -> T:
    return draw(st.sampled_from(options))


def weighted(draw: st.DrawFn, weights: Mapping[T, int]) -> T:
    return pick(draw, [option for option, weight in weights.items() for _ in range(weight)])


def chance(draw: st.DrawFn, percent: int) -> bool:
    return pick(draw, range(100)) < percent


def fill(draw: st.DrawFn, mode: Mode, low: float = -4, high: float = 4) -> Fill:
    return Fill(mode=mode, seed=pick(draw, range(2**16)), low=low, high=high)


def build(draw: st.DrawFn) -> Build:
    return Build(opt_level=0 if chance(draw, 50) else 3)
