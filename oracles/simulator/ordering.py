"""What orders two threads' accesses within a launch.

Events are only noted as they happen. Order is worked out later, for the few accesses that conflict.
Threads are numbered through the whole launch.
"""

from typing import NamedTuple

import numpy as np

from oracles.simulator.values import S32, S64, Value

WARP = 32


class Meeting(NamedTuple):
    """Threads of one block that have the same label synchronise with each other."""

    time: int
    threads: Value
    labels: Value


class Moments(NamedTuple):
    """Some accesses: by whom, at what time, and after how many barriers of the whole block."""

    threads: Value
    times: Value
    barriers: Value

    def at(self, index: Value) -> "Moments":
        return Moments(*(column[index] for column in self))


class Ordering:
    def __init__(self, block: int) -> None:
        self.block = block  # in threads
        self.time = 0  # the number of events so far, not counting barriers
        self.barriers = 0
        self._meetings: list[Meeting] = []
        self._reach = WARP  # no meeting crosses a multiple of this
        # Each event as `block << 32 | time`.
        self._releases: list[Value] = []
        self._acquires: list[Value] = []

    @property
    def stamp(self) -> tuple[int, int, int]:
        """It changes whenever a thread may have told another something."""
        return self.barriers, len(self._meetings), len(self._releases)

    def meet(self, threads: Value, labels: Value, *, across_warps: bool = False) -> None:
        self.time += 1
        self._meetings.append(Meeting(self.time, threads, labels))
        self._reach = self.block if across_warps else self._reach

    def release(self, threads: Value) -> None:
        self._releases.append(self._signal(threads))

    def acquire(self, threads: Value) -> None:
        if self._releases:
            self._acquires.append(self._signal(threads))

    def _signal(self, threads: Value) -> Value:
        self.time += 1
        return np.unique(threads // self.block).astype(S64) << 32 | self.time

    def orders(self, first: Moments, second: Moments) -> Value:
        """Whether each of `first` happens before its `second`, which was simulated later."""
        together = first.threads // self.block == second.threads // self.block
        ordered = together & (first.barriers != second.barriers)
        if self._acquires:
            ordered |= self._signalled(first, second)
        near = first.threads // self._reach == second.threads // self._reach
        if self._meetings and (open_ := near & ~ordered & (first.times < second.times)).any():
            ordered[open_] = self._met(first.at(open_), second.at(open_))
        return ordered

    def _signalled(self, first: Moments, second: Moments) -> Value:
        """One's block released, and then the other's acquired, whichever flags they used."""
        releases = np.sort(np.concatenate([*self._releases, [np.iinfo(S64).max]]))
        acquires = np.sort(np.concatenate([*self._acquires, [-1]]))
        giver, taker = (each.threads // self.block << 32 for each in (first, second))
        released = releases[np.searchsorted(releases, giver | first.times, "right")] - giver
        acquired = acquires[np.searchsorted(acquires, taker | second.times, "right") - 1] - taker
        return released < acquired

    def _met(self, first: Moments, second: Moments) -> Value:
        """Vector clocks: for each thread, the latest meeting of each neighbour that it knows of."""
        reach = self._reach
        groups, group = np.unique(second.threads // reach, return_inverse=True)
        clocks = np.zeros((len(groups) * reach, reach), S32)
        rows, columns = group * reach + second.threads % reach, first.threads % reach
        start, end = first.times.min(), second.times.max()
        meetings = [meeting for meeting in self._meetings if start < meeting.time <= end]
        # Each pair is answered after the last meeting before its second access.
        order = np.argsort(second.times, kind="stable")
        answered = np.split(order, np.searchsorted(second.times[order], [m.time for m in meetings]))
        known = np.zeros(len(order), S32)
        for (time, threads, labels), pairs in zip(meetings, answered[1:], strict=True):
            here = np.flatnonzero(np.isin(threads // reach, groups))
            if len(here):
                here = here[np.argsort(labels[here], kind="stable")]
                threads = threads[here]
                met = np.searchsorted(groups, threads // reach) * reach + threads % reach
                clocks[met, threads % reach] = time
                _, starts, sizes = np.unique(labels[here], return_index=True, return_counts=True)
                clocks[met] = np.maximum.reduceat(clocks[met], starts).repeat(sizes, 0)
            known[pairs] = clocks[rows[pairs], columns[pairs]]
        return known > first.times
