"""The state of a batch of blocks, and the registers of the lanes that are running together."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from oracles.simulator.faults import Fault, Kind, NeedsSkippedBlocks, OutOfSteps, Unmodelled
from oracles.simulator.geometry import Geometry, coordinates
from oracles.simulator.history import History
from oracles.simulator.memory import Heap, Origins, Region, describe
from oracles.simulator.ordering import WARP
from oracles.simulator.ptx import Instruction
from oracles.simulator.values import S32, Partial, Value, is_unknown, raw, take

# A step is one pass of numpy over one lane, and each pass costs as much again as this many lanes.
PASS_OVERHEAD = 1200
# About ten seconds.
STEP_BUDGET = 8 * 10**9
_OF_LANE: dict[str, Callable[[Value], Value]] = {
    "%laneid": lambda lane: lane,
    "%lanemask_eq": lambda lane: 1 << lane,
    "%lanemask_lt": lambda lane: (1 << lane) - 1,
    "%lanemask_le": lambda lane: (2 << lane) - 1,
    "%lanemask_gt": lambda lane: -2 << lane,
    "%lanemask_ge": lambda lane: -1 << lane,
}
# From a block's place along x, the grid's extent there, and the size of a cluster.
_OF_CLUSTER: dict[str, Callable[[Value, int, int], Value]] = {
    **dict.fromkeys(("%cluster_ctarank", "%cluster_ctaid"), lambda x, _, size: x % size),
    **dict.fromkeys(("%cluster_nctarank", "%cluster_nctaid"), lambda x, _, size: size),
    "%clusterid": lambda x, _, size: x // size,
    "%nclusterid": lambda _, extent, size: extent // size,
}


@dataclass
class Machine:
    """What outlives a launch."""

    heap: Heap = field(default_factory=Heap)
    origins: Origins = field(default_factory=Origins)
    steps_left: int = STEP_BUDGET
    passes: int = 0

    def spend(self, passes: int, lanes: int) -> None:
        self.passes += passes
        self.steps_left -= passes * (PASS_OVERHEAD + lanes)
        if self.steps_left < 0:
            raise OutOfSteps("the simulator's budget of steps for one case is used up")


class Copy(NamedTuple):
    """An asynchronous copy that its threads have not yet waited for."""

    at: Instruction
    region: Region
    threads: Value
    groups: Value
    places: Value  # in words, a row for each thread
    values: Value

    def only(self, where: Value) -> "Copy":
        return Copy(self.at, self.region, *(column[where] for column in self[2:]))


@dataclass
class Mbarrier:
    expected: int
    pending: int
    phase: int = 0
    # Its transaction count: the bytes that were announced, less those that have come.
    bytes_due: int = 0

    def expect(self, size: int) -> None:
        self.bytes_due += size
        self.advance()

    def advance(self) -> None:
        if self.pending <= 0 and not self.bytes_due:
            self.phase, self.pending = self.phase + 1, self.expected


@dataclass(eq=False)
class Flight:
    """A bulk copy into shared memory. Those who have seen its phase end may use it."""

    barrier: Mbarrier
    phase: int
    region: Region
    words: Value
    seen_by: Value = ()
    # What had synchronised when it was first seen. After any more, all may have been told.
    stamp: object = None


class Hold(NamedTuple):
    """What an asynchronous operation uses, until each of its threads has waited for its group."""

    kind: str
    threads: Value
    groups: Value
    region: Region | None = None
    words: Value = ()
    registers: tuple[str, ...] = ()


@dataclass(eq=False)
class Batch:
    """Some whole blocks of one launch."""

    machine: Machine
    geometry: Geometry
    blocks: int
    arguments: dict[str, bytes]
    variable: Callable[["Batch", int], Region | None]
    history: History
    # They are outside the sample, and run only the kernel's outline.
    are_skipped: bool = False

    def __post_init__(self) -> None:
        geometry, blocks = self.geometry, self.blocks
        self._regions: dict[int, Region | None] = {}
        starts = np.arange(blocks)[:, None] * geometry.padded
        self.threads = (starts + np.arange(math.prod(geometry.block))).ravel()
        self.exited = np.ones(blocks * geometry.padded, bool)
        self.exited[self.threads] = False
        # Threads that a warp-wide instruction named and that had not arrived at it.
        self.awaited: list[tuple[Instruction, Value]] = []
        # Per thread, the origin of the undefined data that chose its present path, or 0.
        self.doubt: Value | None = None
        self.copies: list[Copy] = []
        # By block and name, the warps that have arrived at a named barrier.
        self.arrived: dict[tuple[int, int], list[Value]] = {}
        self.mbarriers: dict[tuple[int, int], Mbarrier] = {}  # by block and address
        self.signals = 0  # arrivals at either kind
        # The threads that have just found that they must wait at one.
        self.stalled: Value | None = None
        # By thread, the instruction at which it last found that, and the mbarrier if it is one.
        self.polling: dict[int, tuple[Instruction, Mbarrier | None]] = {}
        self.flights: list[Flight] = []
        self.holds: list[Hold] = []
        # For each kind of event, such as a commit of `wgmma`, how many each thread has had.
        size = len(self.exited)
        self.groups_of = cache(lambda kind: np.zeros(size, S32))

    @cached_property
    def groups(self) -> Value:
        """How many groups of asynchronous copies each thread has committed."""
        return np.zeros(len(self.exited), S32)

    @property
    def cluster_arrivals(self) -> Value:
        return self.groups_of("cluster")

    def land(self) -> None:
        """Ends each flight that every thread may know to have ended."""
        stamp, flights, self.flights = self.history.ordering.stamp, self.flights, []
        for flight in flights:
            if flight.stamp in (None, stamp):
                self.flights.append(flight)
            else:
                flight.region.fly(flight.words, -1)

    def regions(self) -> list[Region]:
        return [*filter(None, self._regions.values())]

    @cached_property
    def waiting(self) -> Value:
        """Whether each thread is held at a named barrier."""
        return np.zeros(len(self.exited), bool)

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
                return np.tile(coordinates(np.arange(size, dtype=S32), extents)[i], self.blocks)
            numbers = geometry.first_block + np.arange(self.blocks)
            blocks = np.asarray(coordinates(numbers, extents)[i], S32)
            return blocks.repeat(size) if self.blocks > 1 else blocks[0]
        if family in _OF_CLUSTER:
            blocks = geometry.first_block + self.threads // geometry.padded
            index, extent = coordinates(blocks, geometry.grid)[0], geometry.grid[0]
            if axis in ("y", "z"):
                plain = {"%clusterid": "%ctaid", "%nclusterid": "%nctaid"}.get(family)
                return self.special(f"{plain}.{axis}") if plain else np.int32("_n" in family)
            return np.asarray(_OF_CLUSTER[family](index, extent, geometry.cluster), S32)[()]
        if name in _OF_LANE:
            return _OF_LANE[name](self.threads % WARP).astype(S32)
        if name == "%warpid":
            return (self.threads % geometry.padded // WARP).astype(S32)
        if name == "WARP_SZ":
            return np.int32(WARP)
        raise Unmodelled(f"the operand {name}")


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

    def repeated(self, count: int) -> "Lanes":
        """Its first lane, once for each element that it moves."""
        return self.subset(np.zeros(count, int))

    def answer(self, at: Instruction, passed: Value, barriers: Sequence[Mbarrier] = ()) -> None:
        """Of a test at a barrier. Where it fails, the scheduler lets the other warps run."""
        self[at.operands[0]], polling = passed, self.batch.polling
        for n, thread in enumerate(self.threads.tolist() if polling or not passed.all() else ()):
            polling.pop(thread, None)
            if not passed[n]:
                polling[thread] = at, barriers[n] if barriers else None
        if not passed.all():
            self.batch.stalled = self.threads[~passed]

    @cached_property
    def blocks(self) -> Value:
        return self.threads // self.batch.geometry.padded

    @cached_property
    def numbers(self) -> Value:
        """The threads, numbered through the launch."""
        geometry = self.batch.geometry
        return self.threads + geometry.first_block * geometry.padded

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
            return origins.add(
                1, lambda what, _: geometry.fault("memory", what, at, None, detail=detail)
            )[0]
        place = region and (region.space, region.size)

        def blame(what: str, lane: int) -> Fault:
            address = describe(*place, int(take(offsets, lane))) if place else ""
            return geometry.fault("memory", what, at, threads[lane], address, detail)

        return origins.add(len(threads), blame)

    def require_defined(self, value: Value, what: str, at: Instruction) -> Value:
        if type(value) is not Partial:
            return value
        if not (where := (raw(value.bits) != 0) & ~is_unknown(value)).any():
            raise NeedsSkippedBlocks(f"`{at.text}`")
        origin = int(take(value.origin, np.argmax(where)))
        fault = self.batch.machine.origins.fault(what, origin)
        if fault is None:
            raise self.fault("memory", what, at, where)
        fault.detail += f", and used by `{at.text}` in {self.batch.geometry.kernel}"
        raise fault


Step = Callable[[Lanes], None]
