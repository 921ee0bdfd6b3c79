"""Distinct findings over the time of a run, as the geometry of a step chart."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from triage.corpus.runs import Summary
from triage.reports.summary import duration

WIDTH, HEIGHT = 560, 120
_MOST_TICKS = 5
_ROUND_SECONDS = (1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 43200, 86400)
_ROUND_COUNTS = tuple(n * 10**power for power in range(4) for n in (1, 2, 5))


class Chart(NamedTuple):
    # SVG path data.
    every: str
    new: str
    # Each is a position and its label.
    times: list[tuple[float, str]]
    counts: list[tuple[float, str]]
    width: int = WIDTH
    height: int = HEIGHT


def findings_over_time(summary: Summary) -> Chart:
    rows = summary.findings
    end = max([summary.elapsed_s, 1, *(row.first_seen_s for row in rows)])
    top = max(len(rows), 1)

    def x(seconds: float) -> float:
        return round(WIDTH * seconds / end, 1)

    def y(count: int) -> float:
        return round(HEIGHT * (1 - count / top), 1)

    def steps(times: list[float]) -> str:
        rises = "".join(f"H{x(time)}V{y(n)}" for n, time in enumerate(sorted(times), 1))
        return f"M0,{HEIGHT}{rises}H{WIDTH}"

    return Chart(
        every=steps([row.first_seen_s for row in rows]),
        new=steps([row.first_seen_s for row in rows if row.new or row.regression]),
        times=[(x(tick), duration(tick)) for tick in _ticks(end, _ROUND_SECONDS)],
        counts=[(y(tick), str(tick)) for tick in _ticks(top, _ROUND_COUNTS)],
    )


def _ticks(end: float, round_steps: Sequence[int]) -> range:
    steps = itertools.chain(round_steps, itertools.count(round_steps[-1], round_steps[-1]))
    return range(0, int(end) + 1, next(step for step in steps if end / step <= _MOST_TICKS))
