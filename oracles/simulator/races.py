"""Finds a race among the logged accesses to one allocation."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from oracles.simulator.memory import Region
from oracles.simulator.ordering import Moments, Ordering
from oracles.simulator.ptx import Instruction
from oracles.simulator.values import S32, UNSIGNED, Value

_ATOMIC = (".atom.", ".red.", ".relaxed", ".acquire", ".release")
# The warp makes these accesses as one, so no lane can be ahead of them or behind.
_COLLECTIVE = ("wmma.", "ldmatrix.", "stmatrix.")


class Access(NamedTuple):
    instruction: Instruction
    writes: bool
    threads: Value  # numbered through the launch
    start: int  # in bytes
    index: Value  # in elements from `start`
    value: Value
    time: int
    barriers: int


class Race(NamedTuple):
    what: str
    byte: int
    accesses: tuple[Access, Access]
    threads: tuple[int, int]


def _table(log: list[Access], cell: int) -> tuple[Value, Value, Value, list[int]]:
    """For each cell that each thread touches: the cell, the thread and whether it writes."""
    cells, threads = [], []
    for access in log:
        count, index = access.value.itemsize // cell, access.index
        if not index.ndim:
            index = np.full(len(access.threads), index)
        if count == 1:
            cells.append(index)
            threads.append(access.threads)
        else:
            cells.append((index[:, None] * count + np.arange(count)).ravel())
            threads.append(access.threads.repeat(count))
    counts = list(map(len, threads))
    starts = np.array([access.start // cell for access in log]).repeat(counts)
    writes = np.array([access.writes for access in log]).repeat(counts)
    return np.concatenate(cells) + starts, np.concatenate(threads), writes, counts


def _contested(cells: Value, threads: Value, writes: Value, size: int) -> Value | None:
    """Marks the cells that one thread writes and another touches. Mostly there are none."""
    writer = np.full(size, -1, S32)
    writer[cells[writes]] = threads[writes]
    writers = writer[cells]
    foreign = (writers != threads) & (writers >= 0)
    if not foreign.any():
        return None
    contested = np.zeros(size, bool)
    contested[cells[foreign]] = True
    return contested


def _before(chosen: Value) -> Value:
    """For each place, the nearest chosen one before it, or itself if there is none."""
    here = np.arange(len(chosen))
    found = np.append(-1, np.maximum.accumulate(np.where(chosen, here, -1))[:-1])
    return np.where(found < 0, here, found)


def _after(chosen: Value) -> Value:
    return len(chosen) - 1 - _before(chosen[::-1])[::-1]


def _rivals(writes: Value, atomic: Value, values: Value) -> Iterator[Value]:
    """The writes to hold each access to. Ordering is transitive, so the nearest would do, but
    an equal value or a pair of atomics is excused without being ordered.
    """
    previous = _before(writes)
    yield previous
    yield _after(writes)
    yield _after(writes & (values != values[previous]))
    if atomic.any():
        yield _before(writes & ~atomic)
        yield _after(writes & ~atomic)


def find_race(log: list[Access], region: Region, ordering: Ordering) -> Race | None:
    """`log` is in the order in which the accesses were simulated."""
    cell = min(access.value.itemsize for access in log)
    cells, everyone, writes, counts = _table(log, cell)
    contested = _contested(cells, everyone, writes, len(region.data) // cell)
    if contested is None:
        return None
    order = np.flatnonzero(contested[cells])
    order = order[np.argsort(cells[order], kind="stable")]

    cells, threads, writes = cells[order], everyone[order], writes[order]
    entries = np.repeat(np.arange(len(log)), counts)
    entry, here, warps = entries[order], np.arange(len(order)), threads >> 5
    values = np.concatenate(
        [np.full(len(a.threads), a.value).view(UNSIGNED[cell]) for a in log],
    )[order]
    moments = Moments(threads, *np.array([(a.time, a.barriers) for a in log]).T[:, entry])
    opcodes = [access.instruction.opcode for access in log]

    def having(*words: str) -> Value:
        chosen = {opcode for opcode in set(opcodes) if any(w in f".{opcode}" for w in words)}
        return np.array([opcode in chosen for opcode in opcodes])[entry] if chosen else here < 0

    def also(did: Value, who: Value) -> Value:
        keys = cells << 32 | who
        return np.isin(keys, keys[did])

    atomic, volatile, collective = having(*_ATOMIC), having(".volatile"), having(*_COLLECTIVE)
    if region.space == "global":
        atomic |= volatile  # as flags between blocks are written
    if (swaps := having(".cas")).any():
        # A loop of compare-and-swap starts from a plain read, which it then checks.
        atomic |= ~writes & also(swaps, threads)

    for other in _rivals(writes, atomic, values):
        same_warp, equal = warps == warps[other], values == values[other]
        racy = (cells == cells[other]) & (threads != threads[other]) & ~(atomic & atomic[other])
        racy &= ~(equal & (writes | (other > here)))
        # Volatile accesses are how warp-synchronous code says that it relies on lockstep.
        lockstep = volatile & volatile[other] | collective | collective[other]
        racy &= ~(same_warp & lockstep & (entry != entry[other]))
        if racy.any():
            pairs = np.sort([here[racy], other[racy]], 0)
            racy[racy] = ~ordering.orders(*map(moments.at, pairs))
        if racy.any():
            # A reader that put the same value there itself gets it whoever wins.
            racy &= ~(equal & np.where(same_warp, also(writes, threads), also(writes, warps)))
        if (early := racy & same_warp & ~writes & (other > here)).any():
            # `s[i] += s[i - 1]` within a warp: the writer made that read too, in step with the
            # reader. CUDA does not promise this, but hardware does it and TVM's scan relies on it.
            in_step = np.isin(entry[early] << 32 | threads[other[early]], entries << 32 | everyone)
            racy[early] = ~in_step
        if racy.any():
            one = int(racy.argmax())
            two = other[one]
            return Race(
                f"{region.space} {'write' if writes[one] else 'read'}-write race",
                int(cells[one]) * cell,
                (log[entry[one]], log[entry[two]]),
                (int(threads[one]), int(threads[two])),
            )
    return None
