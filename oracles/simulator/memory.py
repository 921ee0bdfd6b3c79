"""Allocations, each with exact bounds and a record of which bits are undefined.

All spaces share one range of addresses, so a generic address needs no translation. Each
allocation has a wide slot to itself, so an address tells which one it strayed from.
"""

import bisect
from collections import deque
from collections.abc import Callable, Iterable

import numpy as np

from oracles.simulator.faults import Fault, Unmodelled
from oracles.simulator.values import S32, S64, U8, UNSIGNED, DType, Partial, Value, parts, raw

# Variables come first, since shared addresses must fit in 32 bits. Slot 0 is the null pointer's.
VARIABLE_SLOT = 1 << 22
# A block's shared memory fits in this, and a matrix descriptor holds no more of an address.
WINDOW = 1 << 18
# Linux maps nothing between these unasked, so host code that follows a device pointer faults.
HEAP_START, HEAP_END = 1 << 40, 0x50 << 40
HEAP_SLOT = 1 << 32
# The simulator keeps up to ten bytes for each byte of device memory.
MAX_HEAP_BYTES = 1 << 29
# Past this many remembered lanes, undefined data names its instruction but not its thread.
MAX_ORIGIN_LANES = 1 << 21


def slot_of(address: Value) -> Value:
    """The first address of the slot that holds `address`."""
    return address & -(VARIABLE_SLOT + (address >= HEAP_START) * (HEAP_SLOT - VARIABLE_SLOT))


class Region:
    """One allocation, or for shared and local memory a copy of it per block or thread."""

    def __init__(self, space: str, base: int, size: int, copies: int = 1) -> None:
        self.space = space
        self.base = base
        self.size = size
        self.stride = -(-size // 16) * 16
        self.data = np.zeros(copies * self.stride, U8)
        self.undefined: Value | None = np.full(len(self.data), 0xFF, U8)  # None: all defined
        self.origin: Value | None = None  # per byte; 0 if it was never written
        self.freed = False
        self.in_flight: Value | None = None  # per word, the asynchronous copies bound for it
        # Per word: whether a thread has stored it since the last proxy fence, and how many
        # asynchronous operations may still be reading it.
        self.unfenced: Value | None = None
        self.held: Value | None = None

    def watch_for_the_proxy(self) -> None:
        self.unfenced, self.held = (np.zeros(len(self.data) // 4, kind) for kind in (bool, S32))

    def describe(self, offset: int) -> str:
        return describe(self.space, self.size, offset)

    def fly(self, words: Value, change: int) -> None:
        """Counts asynchronous copies in or out."""
        if self.in_flight is None:
            self.in_flight = np.zeros(len(self.data) // 4, S32)
        np.add.at(self.in_flight, words, np.int32(change))

    def settle(self) -> None:
        """Drops the record of undefined bits if there are none, which makes access faster."""
        readable = self.size if self.space == "global" else self.stride
        if self.undefined is not None and (
            not self.size or not self.undefined.reshape(-1, self.stride)[:, :readable].any()
        ):
            self.undefined = self.origin = None

    def read(self, start: int, index: Value, dtype: DType) -> Value:
        """Elements at `index`, counted from byte `start`."""
        value = self.data[start:].view(dtype)[index]
        if self.undefined is None:
            return value
        bits = self.undefined[start:].view(UNSIGNED[dtype.itemsize])[index]
        if not np.count_nonzero(bits):
            return value
        origin = np.zeros_like(index)
        if self.origin is not None:
            for byte in range(start, start + dtype.itemsize):
                at = index * dtype.itemsize + byte
                origin = np.maximum(origin, self.origin[at] * (self.undefined[at] != 0))
        return Partial(value, bits.view(dtype), origin)

    def write(self, start: int, index: Value, value: Value) -> None:
        if type(value) is not Partial:
            self.data[start:].view(value.dtype)[index] = value
            if self.undefined is not None:
                self.undefined[start:].view(UNSIGNED[value.itemsize])[index] = 0
            return
        value, bits, origin = parts(value)
        undefined, origins = self.shadow()
        self.data[start:].view(value.dtype)[index] = value
        undefined[start:].view(raw(bits).dtype)[index] = raw(bits)
        origins[start:].reshape(-1, value.itemsize)[index] = np.asarray(origin)[..., None]

    def shadow(self) -> tuple[Value, Value]:
        if self.undefined is None:
            self.undefined = np.zeros(len(self.data), U8)
        if self.origin is None:
            self.origin = np.zeros(len(self.data), S64)
        return self.undefined, self.origin


def describe(space: str, size: int, offset: int) -> str:
    return f"byte {offset} of a {size}-byte {space} allocation"


class Heap:
    """Global memory. A freed allocation keeps its slot for as long as others are to be had."""

    def __init__(self) -> None:
        self.slots: dict[int, Region] = {}
        self.used = 0
        self._spare = deque(range(HEAP_START, HEAP_END, HEAP_SLOT))

    def allocate(self, size: int) -> int:
        if not size:
            return 0
        if size >= HEAP_START:  # no GPU has that much: most likely a negative size
            raise Fault("memory", "impossible allocation", detail=f"{size} bytes")
        if self.used + size > MAX_HEAP_BYTES or not self._spare:
            raise Unmodelled(f"more than {MAX_HEAP_BYTES >> 20} MiB of device memory")
        slot = self._spare.popleft()
        # Staggered, so that an index wrong by a multiple of 2**32 does not hit a neighbour.
        base = slot + HEAP_SLOT // 4 + slot // HEAP_SLOT % 61 * (1 << 24)
        self.slots[slot] = Region("global", base, size)
        self.used += size
        return base

    def free(self, address: int) -> None:
        if not address:
            return
        region = self.slots.get(slot_of(address))
        if region is None or region.freed or region.base != address:
            raise Fault("memory", "invalid free")
        region.freed = True
        region.data, region.undefined, region.origin = np.zeros(0, U8), None, None
        self.used -= region.size
        self._spare.append(slot_of(address))

    def aliased(self, arguments: Iterable[bytes]) -> list[Region]:
        """The allocations that more than one of a kernel's arguments point into."""
        slots = [slot_of(int.from_bytes(raw, "little")) for raw in arguments if len(raw) == 8]
        return [self.slots[s] for i, s in enumerate(slots) if s in self.slots and s in slots[:i]]

    def span(self, address: int, size: int, verb: str) -> tuple[Region, slice]:
        """Checks one side of a copy."""
        region = self.slots.get(slot_of(address))
        detail = f"in a copy of {size} bytes"
        if region is None:
            what = f"global {verb} out of bounds" if address else f"null pointer {verb}"
            raise Fault("memory", what, detail=detail)
        start = address - region.base
        if region.freed:
            raise Fault("memory", "use after free", address=region.describe(start), detail=detail)
        if start < 0 or start + size > region.size:
            where = region.describe(start if start < 0 else max(start, region.size))
            raise Fault("memory", f"global {verb} out of bounds", address=where, detail=detail)
        return region, slice(start, start + size)


Blame = Callable[[str, int], Fault]  # (what, the lane's place in the event) -> the fault


class Origins:
    """The events that produced undefined data, numbered lane by lane from 1."""

    def __init__(self) -> None:
        self._next = 1
        self.clear()

    def clear(self) -> None:
        self._starts: list[int] = []
        self._events: list[Blame] = []
        self._first = self._next

    @property
    def full(self) -> bool:
        return self._next - self._first > MAX_ORIGIN_LANES

    def add(self, count: int, blame: Blame) -> Value:
        self._starts.append(self._next)
        self._events.append(blame)
        self._next += count
        return np.arange(self._next - count, self._next)

    def fault(self, what: str, origin: int) -> Fault | None:
        at = bisect.bisect_right(self._starts, origin) - 1
        return self._events[at](what, origin - self._starts[at]) if at >= 0 else None
