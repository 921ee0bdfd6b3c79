"""Finds shared-memory races among the accesses made between two barriers."""

from typing import NamedTuple

import numpy as np

from oracles.simulator.ptx import Instruction
from oracles.simulator.values import S32, UNSIGNED, Value


class Access(NamedTuple):
    instruction: Instruction
    writes: bool
    threads: Value
    start: int  # in bytes
    index: Value  # in elements from `start`
    value: Value
    warp_syncs: Value  # how often each warp had synchronised by then


class Race(NamedTuple):
    what: str
    byte: int
    accesses: tuple[Access, Access]
    threads: tuple[int, int]


def _per_cell(access: Access, array: Value, cell: int) -> Value:
    """A value per thread, spread over the cells that each thread touches."""
    if not array.ndim:
        array = np.full(len(access.threads), array)
    count = access.value.itemsize // cell
    return array if count == 1 else array.repeat(count)


def _cells(access: Access, cell: int) -> Value:
    count = access.value.itemsize // cell
    first = _per_cell(access, access.index * count + access.start // cell, cell)
    return first if count == 1 else (first.reshape(-1, count) + np.arange(count)).ravel()


def find_race(log: list[Access], size: int) -> Race | None:
    """`log` holds the accesses to one region of `size` bytes, in the order they were made."""
    if not any(access.writes for access in log):
        return None
    cell = min(access.value.itemsize for access in log)
    cells = np.concatenate([_cells(access, cell) for access in log])
    threads = np.concatenate([_per_cell(access, access.threads, cell) for access in log])
    everyone = threads
    counts = [len(access.threads) * access.value.itemsize // cell for access in log]
    writes = np.repeat([access.writes for access in log], counts)

    # Mostly, a cell that is written is touched by just one thread.
    writer = np.full(size // cell, -1, S32)
    writer[cells[writes]] = threads[writes]
    writers = writer[cells]
    foreign = (writers != threads) & (writers >= 0)
    if not foreign.any():
        return None
    contested = np.zeros(len(writer), bool)
    contested[cells[foreign]] = True
    order = np.flatnonzero(contested[cells])
    order = order[np.argsort(cells[order], kind="stable")]

    cells, threads, writes = cells[order], threads[order], writes[order]
    entries = np.repeat(np.arange(len(log)), counts)
    entry = entries[order]
    values = np.concatenate(
        [np.full(len(a.threads), a.value).view(UNSIGNED[cell]) for a in log],
    )[order]
    syncs = np.concatenate([_per_cell(a, a.warp_syncs[a.threads >> 5], cell) for a in log])[order]
    atomic = np.array([a.instruction.opcode.startswith(("atom", "red")) for a in log])[entry]
    volatile = np.array([".volatile" in a.instruction.opcode for a in log])[entry]
    warps = threads >> 5

    def also_wrote(who: Value) -> Value:
        keys = cells << 24 | who
        return np.isin(keys, keys[writes])

    # Ordering is transitive, so it is enough to hold each access to the writes on either side.
    here = np.arange(len(order))
    previous = np.append(-1, np.maximum.accumulate(np.where(writes, here, -1))[:-1])
    following = np.minimum.accumulate(np.where(writes, here, len(here))[::-1])[::-1]
    for other in (previous, np.append(following[1:], len(here))):
        exists = (other >= 0) & (other < len(here))
        other = np.where(exists, other, here)
        same_warp = warps == warps[other]
        # Volatile accesses are how warp-synchronous code says that it relies on lockstep.
        lockstep = volatile & volatile[other] & (entry != entry[other])
        ordered = same_warp & ((syncs != syncs[other]) | lockstep) | atomic & atomic[other]
        racy = (cells == cells[other]) & (threads != threads[other]) & ~ordered
        equal = values == values[other]
        racy &= ~(equal & (writes | (other > here)))
        if racy.any():
            # A reader that put the same value there itself gets it whoever wins.
            racy &= ~(equal & np.where(same_warp, also_wrote(threads), also_wrote(warps)))
        if (early := racy & same_warp & ~writes & (other > here)).any():
            # `s[i] += s[i - 1]` within a warp: the writer made that read too, in step with the
            # reader. CUDA does not promise this, but hardware does it and TVM's scan relies on it.
            in_step = np.isin(entry[early] << 24 | threads[other[early]], entries << 24 | everyone)
            racy[early] = ~in_step
        if racy.any():
            one = int(racy.argmax())
            two = other[one]
            return Race(
                "shared write-write race" if writes[one] else "shared read-write race",
                int(cells[one]) * cell,
                (log[entry[one]], log[entry[two]]),
                (int(threads[one]), int(threads[two])),
            )
    return None
