"""Logs a launch's accesses to shared and global memory, and has them checked for races."""

import copy
from collections.abc import Iterable

from oracles.simulator.faults import Fault
from oracles.simulator.geometry import Geometry
from oracles.simulator.memory import Region
from oracles.simulator.ordering import WARP, Ordering
from oracles.simulator.ptx import Instruction
from oracles.simulator.races import Access, Race, find_race
from oracles.simulator.values import Value

# Lane-accesses that a log keeps, at up to 24 bytes each. A full log is checked and started afresh.
MAX_LOGGED = 1 << 22


class Log(dict[Region, list[Access]]):
    size = 0


class History:
    """A barrier ends the log of shared memory. That of global memory lasts for the whole launch,
    since barriers do not order one block against another.
    """

    def __init__(self, geometry: Geometry, aliased: Iterable[Region], *, may_undo: bool) -> None:
        self.geometry = geometry
        self.ordering = Ordering(geometry.padded)
        self.shared = Log()
        # Even read-only loads are logged for the regions that are in here.
        self.global_ = Log({region: [] for region in aliased})
        self._may_undo, self._before = may_undo, dict[Region, Region]()

    def keep(self, region: Region) -> None:
        """To be called ahead of each store."""
        if self._may_undo and region.space == "global" and region not in self._before:
            self._before[region] = copy.deepcopy(region)

    def undo(self) -> None:
        for region, before in self._before.items():
            vars(region).update(vars(before))

    def log(
        self,
        region: Region,
        at: Instruction,
        writes: bool,
        threads: Value,
        start: int,
        index: Value,
        value: Value,
    ) -> None:
        log, now = self.shared if region.space == "shared" else self.global_, self.ordering
        access = Access(at, writes, threads, start, index, value, now.time, now.barriers)
        log.setdefault(region, []).append(access)
        log.size += len(threads) + WARP
        if log.size > MAX_LOGGED:
            self._check(log)

    def barrier(self) -> None:
        self._check(self.shared)
        self.shared.clear()
        self.ordering.barriers += 1

    def end(self) -> None:
        self._check(self.global_)

    def _check(self, log: Log) -> None:
        for region, accesses in log.items():
            if any(access.writes for access in accesses):
                if race := find_race(accesses, region, self.ordering):
                    raise self._fault(race, region)
                region.settle()
            accesses.clear()
        log.size = 0

    def _fault(self, race: Race, region: Region) -> Fault:
        geometry, (one, two), (thread, other) = self.geometry, race.accesses, race.threads
        who, why = f"thread {geometry.thread(other)}", "with no barrier between"
        if geometry.block_of(other) != geometry.block_of(thread):
            who, why = f"{who} of block {geometry.block_of(other)}", "in the same launch"
        line = f" on line {two.instruction.line}" if two.instruction.line else ""
        address = region.describe(race.byte % region.stride)
        detail = f"which {who} writes{line} {why}"
        return geometry.fault("race", race.what, one.instruction, thread, address, detail)
