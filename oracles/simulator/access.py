"""Loads, stores and atomics, with their checks."""

import re
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from oracles.simulator import clusters
from oracles.simulator.faults import Fault, NeedsSkippedBlocks, Unmodelled
from oracles.simulator.lanes import Lanes, Step
from oracles.simulator.memory import HEAP_START, VARIABLE_SLOT, Region, slot_of
from oracles.simulator.operands import Operands, elements
from oracles.simulator.ops import Op, lookup
from oracles.simulator.ptx import Instruction
from oracles.simulator.values import (
    S64,
    TYPES,
    UNKNOWN,
    DType,
    Partial,
    Value,
    cast,
    choose,
    concrete,
    is_unknown,
    put,
    raw,
    spoil,
    take,
)

# Qualifiers that change nothing when every access takes effect at once.
_HINTS = (
    r"(?:\.(?:volatile|weak|relaxed|acquire|release|acq_rel|cta|cluster|gpu|sys|nc|c[agsv]"
    r"|lu|w[bt]|L[12]::\w+))*"
)
_SPACE = rf"{_HINTS}(?:\.(global|shared|local|const|param))?(?:::cta|::cluster)?{_HINTS}"
_MOVE = re.compile(rf"(?:ld|ldu|st){_SPACE}(?:\.v[248])?\.([subf](?:8|16|32|64))")
_ATOMIC = re.compile(rf"(atom|red){_SPACE}\.(\w+){_HINTS}(?:\.noftz)?\.(\w+)")
_ATOMIC_ONLY: dict[str, Callable[..., Value]] = {
    "exch": lambda _, new: new,
    "cas": lambda old, expected, new: choose(old == expected, new, old),
    "inc": lambda old, limit: (old + 1) * (old < limit),
    "dec": lambda old, limit: choose((old == 0) | (old > limit), limit, old - 1),
}
_RACY = ("shared", "global")
_ACQUIRES = re.compile(r"^atom|\.(volatile|relaxed|acquire)")
_RELEASES = re.compile(r"\.(release|acq_rel)")
_UNDEFINED_ADDRESS = "uninitialised data decides an address"


class Pointer:
    """A register's addresses, summed up once for all the accesses at offsets from it."""

    __slots__ = ("address", "blocks", "high", "indices", "low", "source", "spacing", "steps")

    def __init__(self, source: Value) -> None:
        self.source = source
        # Whose shared memory each lane means, in a cluster.
        self.blocks: Value | None = None
        self.address = address = concrete(source).astype(S64, copy=False)
        self.indices: dict[tuple[Region, int], Value] = {}
        if address.ndim:
            self.low, self.high = int(address[address.argmin()]), int(address[address.argmax()])
            self.steps = address - self.low
            self.spacing = int(np.bitwise_or.reduce(self.steps))
        else:
            self.low = self.high = int(address)
            self.steps, self.spacing = np.int64(0), 0

    def index(self, lanes: Lanes, region: Region, item: int) -> Value:
        """Each lane's element, counted from the lowest address in the region's first copy."""
        index = self.indices.get((region, item))
        if index is None:
            index = self.steps >> item.bit_length() - 1
            if region.space == "local":
                index = index + lanes.threads * (region.stride // item)
            elif region.space == "shared" and lanes.batch.blocks > 1:
                blocks = lanes.blocks if self.blocks is None else self.blocks
                index = index + blocks * (region.stride // item)
            self.indices[region, item] = index
        return index


class Site:
    """One instruction's accesses: `count` elements of `dtype` at a pointer plus `offset`."""

    def __init__(
        self, at: Instruction, space: str | None, dtype: DType, count: int = 1, offset: int = 0
    ) -> None:
        self.at = at
        self.space = "local" if space == "param" else space  # a call's arguments are local
        self.dtype = dtype
        self.width = dtype.itemsize * count
        self.offset = offset
        # Most loads are of inputs, which NVRTC marks. Logging them all would double their cost.
        self.read_only = ".nc" in at.opcode
        self.acquires = _ACQUIRES.search(at.opcode) is not None
        self.releases = _RELEASES.search(at.opcode) is not None
        self.is_bulk = ".bulk" in at.opcode

    def load(self, lanes: Lanes, pointer: Pointer) -> list[Value]:
        pointer = self._in_cluster(lanes, pointer)
        region, start = self._locate(lanes, pointer, "read")
        item = self.dtype.itemsize
        if region is None:
            merged: list[Value] = [None] * (self.width // item)
            for some, positions, part in self._by_region(lanes, pointer):
                pairs = zip(merged, self.load(some, part), strict=True)
                merged = [put(old, positions, new, len(lanes.threads)) for old, new in pairs]
            return merged
        index, values = pointer.index(lanes, region, item), []
        history = lanes.batch.history
        logged = region in history.global_ if self.read_only else region.space in _RACY
        for byte in range(start, start + self.width, item):
            if region.in_flight is not None:
                self._check_landed(lanes, region, byte, index)
            value = region.read(byte, index, self.dtype)
            if logged and not lanes.batch.are_skipped:
                history.log(region, self.at, False, lanes.numbers, byte, index, concrete(value))
            if type(value) is Partial and np.any((value.origin == 0) & (raw(value.bits) != 0)):
                detail = "read before it was written"
                fresh = lanes.new_origin(self.at, detail, region, pointer.steps + byte)
                value.origin = np.where(value.origin == 0, fresh, value.origin)
            if type(pointer.source) is Partial:
                value = spoil(value, pointer.source.bits != 0, pointer.source.origin)
            values.append(value)
        if self.acquires:
            history.ordering.acquire(lanes.numbers)
        return values

    def store(self, lanes: Lanes, pointer: Pointer, values: Sequence[Value]) -> None:
        pointer = self._in_cluster(lanes, pointer)
        region, start = self._locate(lanes, pointer, "write")
        if region is None:
            for some, positions, part in self._by_region(lanes, pointer):
                self.store(some, part, [take(value, positions) for value in values])
            return
        item = self.dtype.itemsize
        index = lanes.spread(pointer.index(lanes, region, item))
        history = lanes.batch.history
        history.keep(region)
        if self.releases:
            history.ordering.release(lanes.numbers)
        for byte, value in zip(range(start, start + self.width, item), values, strict=True):
            if lanes.batch.are_skipped:
                region.write(byte, index, spoil(value, np.True_, UNKNOWN))
                continue
            if lanes.batch.doubt is not None:
                doubt = lanes.batch.doubt[lanes.threads]
                value = spoil(value, doubt != 0, doubt)
            if region.in_flight is not None:
                self._check_landed(lanes, region, byte, index, value)
            if region.held is not None:
                self._tell_the_proxy(lanes, region, index * item + byte)
            region.write(byte, index, value)
            if region.space in _RACY:
                history.log(region, self.at, True, lanes.numbers, byte, index, concrete(value))

    def words(self, lanes: Lanes, pointer: Pointer) -> tuple[Region, Value]:
        """The region that a store goes to, and for each lane the 32-bit words that it covers."""
        pointer = self._in_cluster(lanes, pointer)
        region, start = self._locate(lanes, pointer, "write")
        if region is None:
            raise Unmodelled(f"{self.at.opcode} on several arrays at once")
        first = lanes.spread(pointer.index(lanes, region, 4)) + start // 4
        return region, first[:, None] + np.arange(self.width // 4)

    def distinct_words(self, lanes: Lanes, pointer: Pointer) -> tuple[Region, Value]:
        """Those that the lanes touch between them, with one element each."""
        pointer = self._in_cluster(lanes, pointer)
        region, start = self._locate(lanes, pointer, "read")
        if region is None:
            raise Unmodelled(f"{self.at.opcode} on several arrays at once")
        first = pointer.index(lanes, region, 1) + start
        return region, np.union1d(first // 4, (first + self.width - 1) // 4)

    def _in_cluster(self, lanes: Lanes, pointer: Pointer) -> Pointer:
        batch = lanes.batch
        if batch.geometry.cluster == 1 or self.space not in (None, "shared"):
            return pointer
        addresses, blocks = clusters.resolved(lanes, pointer.address + self.offset)
        if pointer.blocks is not None or np.all(addresses == pointer.address + self.offset):
            return pointer
        lanes.require_defined(pointer.source, _UNDEFINED_ADDRESS, self.at)
        if (gone := np.all(batch.exited.reshape(batch.blocks, -1), axis=1)[blocks]).any():
            raise lanes.fault("race", "shared memory of a block that has exited", self.at, gone)
        mapped = Pointer(addresses - self.offset)
        mapped.blocks = blocks
        return mapped

    def _tell_the_proxy(self, lanes: Lanes, region: Region, first: Value) -> None:
        assert region.held is not None and region.unfenced is not None
        words = np.stack([first // 4, (first + self.dtype.itemsize - 1) // 4])
        if (early := region.held[words].any(0)).any():
            what = "shared write before an asynchronous read ends"
            where = region.describe(first[early.argmax()] % region.stride)
            raise lanes.fault("race", what, self.at, early, where)
        region.unfenced[words] = not self.is_bulk

    def _check_landed(
        self, lanes: Lanes, region: Region, start: int, index: Value, stored: Value = None
    ) -> None:
        assert region.in_flight is not None
        first = lanes.spread(index * self.dtype.itemsize + start)
        last = first + self.dtype.itemsize - 1
        lanes.batch.land()
        early = np.maximum(region.in_flight[first // 4], region.in_flight[last // 4])
        for flight in lanes.batch.flights if early.any() else ():
            if flight.region is region:
                early -= np.isin(lanes.threads, flight.seen_by) & np.isin(first // 4, flight.words)
        if stored is not None:  # the same value is there whichever comes last
            early *= raw(concrete(stored)) != raw(concrete(region.read(start, index, self.dtype)))
        if early.any():
            verb = "read" if stored is None else "write"
            what = f"shared {verb} before an asynchronous copy ends"
            where = region.describe(first[(early != 0).argmax()] % region.stride)
            raise lanes.fault("race", what, self.at, early != 0, where)

    def _region(self, lanes: Lanes, address: int) -> Region | None:
        region = lanes.batch.region(slot_of(address))
        is_named = region and self.space == region.space.replace("param", "local")
        return region if is_named or self.space is None else None

    def _locate(self, lanes: Lanes, pointer: Pointer, verb: str) -> tuple[Region | None, int]:
        """The region and the lowest byte accessed, or None if lanes go to different regions."""
        low, high = pointer.low + self.offset, pointer.high + self.offset
        region = self._region(lanes, low)
        if type(pointer.source) is Partial:
            # The math library looks up tables with whatever it is given, and stays in bounds.
            table = region and region.base < HEAP_START and region.space != "shared"
            if not table or (verb == "write" and lanes.batch.doubt is None):
                lanes.require_defined(pointer.source, _UNDEFINED_ADDRESS, self.at)
        if (
            region
            and region.base <= low
            and high + self._needed(region, verb) <= region.base + region.size
            and not (low | pointer.spacing) % self.width
            and not region.freed
        ):
            return region, low - region.base
        if is_unknown(pointer.source).any():
            raise NeedsSkippedBlocks(f"`{self.at.text}`")
        if slot_of(low) != slot_of(high):
            return None, 0
        raise self._fault(lanes, lanes.spread(pointer.address + self.offset), region, verb)

    def _needed(self, region: Region, verb: str) -> int:
        """NVRTC widens a load from an aligned array into its padding, which stays undefined."""
        return 1 if verb == "read" and region.space != "global" else self.width

    def _by_region(self, lanes: Lanes, pointer: Pointer) -> Iterator[tuple[Lanes, Value, Pointer]]:
        slots = slot_of(pointer.address + self.offset)
        # In order of first use, so that the lane blamed does not depend on where memory lies.
        for first in np.sort(np.unique(slots, return_index=True)[1]):
            positions = np.flatnonzero(slots == slots[first])
            yield lanes.subset(positions), positions, Pointer(take(pointer.source, positions))

    def _fault(self, lanes: Lanes, address: Value, region: Region | None, verb: str) -> Fault:
        first, space = int(address[0]), self.space or (region.space if region else "global")
        if space == "global" and abs(first) < VARIABLE_SLOT:
            return lanes.fault("memory", f"null pointer {verb}", self.at, 0, f"address {first}")
        # Which allocation a wild address falls near depends on what ran before.
        arguments = (int.from_bytes(value, "little") for value in lanes.batch.arguments.values())
        if region is None or (
            first >= HEAP_START
            and not 0 <= first - region.base < region.size
            and slot_of(first) not in map(slot_of, arguments)
        ):
            where = "an address far from any allocation"
            return lanes.fault("memory", f"{space} {verb} out of bounds", self.at, 0, where)
        offsets = address - region.base
        ends = offsets + self._needed(region, verb)
        checks = {
            "use after free": np.full(len(offsets), region.freed),
            f"{space} {verb} out of bounds": (offsets < 0) | (ends > region.size),
            f"misaligned {space} {verb}": address % self.width != 0,
        }
        what, bad = next(check for check in checks.items() if check[1].any())
        fault = lanes.fault("memory", what, self.at, bad, region.describe(offsets[bad.argmax()]))
        fault.detail = f"accessed {self.width} wide" if self.width > 1 else ""
        return fault


def defined_address(lanes: Lanes, value: Value, at: Instruction) -> Value:
    """An address or a part of one, for each lane."""
    return lanes.spread(lanes.require_defined(value, _UNDEFINED_ADDRESS, at)).astype(S64)


def _pointer_reader(operands: Operands, operand: str) -> tuple[Callable[[Lanes], Pointer], int]:
    name, read, offset = operands.address(operand)

    def pointer(lanes: Lanes) -> Pointer:
        source, known = read(lanes), lanes.pointers.get(name)
        if known is None or known.source is not source:
            known = lanes.pointers[name] = Pointer(source)
        return known

    return pointer, offset


def _parse_move(at: Instruction) -> tuple[str | None, DType]:
    match = _MOVE.fullmatch(at.opcode)
    if not match:
        raise Unmodelled(f"the instruction {at.opcode}")
    kind = match[2]
    return match[1], TYPES[kind.replace("b", "u") if kind in ("b8", "b16") else kind]


def decode_load(at: Instruction, operands: Operands) -> tuple[Step, int]:
    space, dtype = _parse_move(at)
    targets = elements(at.operands[0])
    wider = operands.extension(targets[0], dtype)
    # Untyped bits are extended with zeros.
    dtype = TYPES["u32"] if wider and at.opcode.endswith("b32") else dtype
    name, _, start = at.operands[1].strip("[]").partition("+")
    if name in operands.kernel.parameters:

        def argument(lanes: Lanes) -> None:
            data = lanes.batch.arguments[name]
            values = np.frombuffer(data, dtype, len(targets), int(start or 0))
            lanes.update(zip(targets, values.astype(wider) if wider else values, strict=True))

        return argument, 2
    pointer, offset = _pointer_reader(operands, at.operands[1])
    site = Site(at, space, dtype, len(targets), offset)

    def step(lanes: Lanes) -> None:
        for target, value in zip(targets, site.load(lanes, pointer(lanes)), strict=True):
            lanes[target] = cast(value, wider) if wider else value

    return step, 6 + 5 * len(targets)


def decode_store(at: Instruction, operands: Operands) -> tuple[Step, int]:
    space, dtype = _parse_move(at)
    readers = [operands.reader(source, dtype) for source in elements(at.operands[1])]
    pointer, offset = _pointer_reader(operands, at.operands[0])
    site = Site(at, space, dtype, len(readers), offset)

    def step(lanes: Lanes) -> None:
        site.store(lanes, pointer(lanes), [read(lanes) for read in readers])

    return step, 6 + (20 if space == "shared" else 6) * len(readers)


def _turns(keys: Value) -> list[Value]:
    """Splits lanes into rounds, in none of which two lanes have the same key."""
    order = np.argsort(keys, kind="stable")
    turn = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return np.split(order[np.argsort(turn, kind="stable")], np.cumsum(np.bincount(turn))[:-1])


def decode_atomic(at: Instruction, operands: Operands) -> tuple[Step, int]:
    match = _ATOMIC.fullmatch(at.opcode)
    if not match or match[4] not in TYPES:
        raise Unmodelled(f"the instruction {at.opcode}")
    family, space, name, kind = match.groups()
    dtype = TYPES[kind]
    target, (address, *sources) = "_", at.operands
    if family == "atom":
        target, address, *sources = at.operands
    flush = ".ftz" if kind == "f32" and space != "shared" else ""
    op = Op(_ATOMIC_ONLY[name], ()) if name in _ATOMIC_ONLY else lookup(f"{name}{flush}.{kind}")
    if op is None:
        raise Unmodelled(f"the instruction {at.opcode}")
    dtype = op.inputs[0] if op.inputs else dtype
    readers = [operands.reader(source, dtype) for source in sources]
    _, read_address, offset = operands.address(address)
    site = Site(at, space, dtype, 1, offset)

    def step(lanes: Lanes) -> None:
        addresses = defined_address(lanes, read_address(lanes), at)
        values, result = [read(lanes) for read in readers], None
        # Each block has its own shared memory, so blocks need not take turns at it.
        keys = addresses + (lanes.blocks << 32) if space == "shared" else addresses
        for positions in _turns(keys):
            lanes.batch.machine.spend(60, len(positions) + len(addresses) // 60)
            some, pointer = lanes.subset(positions), Pointer(addresses[positions])
            (old,) = site.load(some, pointer)
            site.store(some, pointer, [op.track(old, *(take(v, positions) for v in values))])
            result = put(result, positions, old, len(addresses))
        lanes[target] = result

    return step, 60
