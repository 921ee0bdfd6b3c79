"""The state of a batch of blocks, and the registers of the lanes that are running together."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from oracles.simulator.faults import Dim3, Fault, Kind, OutOfSteps, Unmodelled
from oracles.simulator.memory import Heap, Origins, Region, describe
from oracles.simulator.ptx import Instruction
from oracles.simulator.races import Access, find_race
from oracles.simulator.values import S32, Partial, Value, raw, take

WARP = 32
# A step is one pass of numpy over one lane, and each pass costs as much again as this many lanes.
PASS_OVERHEAD = 1200
# About ten seconds.
STEP_BUDGET = 8 * 10**9
# Lane-accesses to shared memory that are kept for want of a barrier, before they are checked.
MAX_LOGGED = 1 << 22


@dataclass
class Machine:
    """What outlives a launch."""

    heap: Heap = field(default_factory=Heap)
    origins: Origins = field(default_factory=Origins)
    steps_left: int = STEP_BUDGET

    def spend(self, passes: int, lanes: int) -> None:
        self.steps_left -= passes * (PASS_OVERHEAD + lanes)
        if self.steps_left < 0:
            raise OutOfSteps("the simulator's budget of steps for one case is used up")


def _coordinates(index: Value, extents: Dim3) -> Dim3:
    x, y, _ = extents
    return index % x, index // x % y, index // (x * y)


class Geometry(NamedTuple):
    """Names threads. They are numbered through the batch, with each block starting a new warp."""

    kernel: str
    grid: Dim3
    block: Dim3
    first_block: int

    @property
    def padded(self) -> int:
        return -(-math.prod(self.block) // WARP) * WARP

    def thread(self, number: int) -> Dim3:
        return _coordinates(int(number) % self.padded, self.block)

    def fault(
        self,
        kind: Kind,
        what: str,
        at: Instruction | None,
        thread: int | None,
        address: str = "",
        detail: str = "",
    ) -> Fault:
        fault = Fault(kind, what, self.kernel, address=address, detail=detail)
        if thread is not None:
            fault.block = _coordinates(self.first_block + int(thread) // self.padded, self.grid)
            fault.thread = self.thread(thread)
        if at:
            fault.instruction, fault.line = at.text, at.line
        return fault


@dataclass(eq=False)
class Batch:
    """Some whole blocks of one launch."""

    machine: Machine
    geometry: Geometry
    blocks: int
    arguments: dict[str, bytes]
    variable: Callable[["Batch", int], Region | None]

    def __post_init__(self) -> None:
        geometry, blocks = self.geometry, self.blocks
        self._regions: dict[int, Region | None] = {}
        starts = np.arange(blocks)[:, None] * geometry.padded
        self.threads = (starts + np.arange(math.prod(geometry.block))).ravel()
        self.exited = np.ones(blocks * geometry.padded, bool)
        self.exited[self.threads] = False
        self.warp_syncs = np.zeros(len(self.exited) // WARP, S32)
        self.logs: dict[Region, list[Access]] = {}
        self._logged = 0
        # Threads that a warp-wide instruction named and that had not arrived at it.
        self.awaited: list[tuple[Instruction, Value]] = []
        # Per thread, the origin of the undefined data that chose its present path, or 0.
        self.doubt: Value | None = None

    def region(self, slot: int) -> Region | None:
        if slot not in self._regions:
            self._regions[slot] = self.machine.heap.slots.get(slot) or self.variable(self, slot)
        return self._regions[slot]

    def special(self, name: str) -> Value:
        geometry = self.geometry
        family, _, axis = name.partition(".")
        if family in ("%tid", "%ntid", "%ctaid", "%nctaid") and axis in ("x", "y", "z"):
            i = "xyz".index(axis)
            extents = geometry.block if "tid" in family else geometry.grid
            if family[1] == "n" or extents[i] == 1:
                return np.int32(extents[i] if family[1] == "n" else 0)
            size = math.prod(geometry.block)
            if family == "%tid":
                return np.tile(_coordinates(np.arange(size, dtype=S32), extents)[i], self.blocks)
            numbers = geometry.first_block + np.arange(self.blocks)
            blocks = np.asarray(_coordinates(numbers, extents)[i], S32)
            return blocks.repeat(size) if self.blocks > 1 else blocks[0]
        if name == "%laneid":
            return (self.threads % WARP).astype(S32)
        if name == "WARP_SZ":
            return np.int32(WARP)
        raise Unmodelled(f"the operand {name}")

    def log(self, region: Region, access: Access) -> None:
        self.logs.setdefault(region, []).append(access)
        self._logged += len(access.threads) + WARP
        if self._logged > MAX_LOGGED:
            self.check_races()

    def check_races(self) -> None:
        """Ends an interval between barriers."""
        logs, self.logs, self._logged = self.logs, {}, 0
        for region, log in logs.items():
            if race := find_race(log, len(region.data)):
                (one, two), (thread, other) = race.accesses, race.threads
                line = f" on line {two.instruction.line}" if two.instruction.line else ""
                raise self.geometry.fault(
                    "race",
                    race.what,
                    one.instruction,
                    thread,
                    region.describe(race.byte % region.stride),
                    f"which thread {self.geometry.thread(other)} writes{line} "
                    "with no barrier between",
                )
            if any(access.writes for access in log):
                region.settle()


class Lanes(dict[str, Value]):
    """Registers by name, holding only the lanes at `positions` of `home`, fetched on first use."""

    def __init__(self, batch: Batch, home: "Lanes | None" = None, positions: Value = None) -> None:
        self.batch = batch
        self.home = home
        self.positions = positions
        self.threads: Value = batch.threads if home is None else home.threads[positions]
        self.pointers: dict[str, Any] = {}  # what is known of the addresses in registers

    def __missing__(self, name: str) -> Value:
        if self.home is None:
            value = self.batch.special(name)
        else:
            # Scalars are much the faster for a thread on its own.
            alone = len(self.positions) == 1
            value = take(self.home[name], self.positions[0] if alone else self.positions)
        self[name] = value
        return value

    def subset(self, positions: Value) -> "Lanes":
        return Lanes(self.batch, self, positions)

    @cached_property
    def blocks(self) -> Value:
        return self.threads // self.batch.geometry.padded

    def spread(self, value: Value) -> Value:
        return value if value.ndim else np.full(len(self.threads), value)

    def fault(
        self, kind: Kind, what: str, at: Instruction, where: Value, address: str = ""
    ) -> Fault:
        """Blames the first lane of `where`."""
        return self.batch.geometry.fault(kind, what, at, self.threads[np.argmax(where)], address)

    def new_origin(
        self,
        at: Instruction | None,
        detail: str,
        region: Region | None = None,
        offsets: Value = None,
    ) -> Value:
        """Numbers an event that gives these lanes undefined data."""
        # The record outlives the launch, so it must not hold on to the batch or the region.
        geometry, origins, threads = self.batch.geometry, self.batch.machine.origins, self.threads
        if origins.full:
            return origins.add(1, lambda what, _: geometry.fault("memory", what, at, None))[0]
        place = region and (region.space, region.size)

        def blame(what: str, lane: int) -> Fault:
            address = describe(*place, int(take(offsets, lane))) if place else ""
            return geometry.fault("memory", what, at, threads[lane], address, detail)

        return origins.add(len(threads), blame)

    def require_defined(self, value: Value, what: str, at: Instruction) -> Value:
        if type(value) is not Partial:
            return value
        where = raw(value.bits) != 0
        origin = int(take(value.origin, np.argmax(where)))
        fault = self.batch.machine.origins.fault(what, origin)
        if fault is None:
            raise self.fault("memory", what, at, where)
        fault.detail += f", and used by `{at.text}` in {self.batch.geometry.kernel}"
        raise fault


Step = Callable[[Lanes], None]
