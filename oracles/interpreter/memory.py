"""Allocations, to the bit, with what was never written."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from generators import dtypes
from oracles.interpreter.lanes import Lanes, Launch
from oracles.interpreter.races import AccessLog
from oracles.interpreter.values import Type, Val, convert, parse_type
from oracles.simulator.faults import Unmodelled

# Of one allocation, with its copies for all threads.
_MAX_BYTES = 2**28


class Storage:
    def __init__(self, bits: int, scope: str = "global", virtual: tuple[str, ...] = ()) -> None:
        """`virtual` are the virtual threads that each have a copy of a local allocation."""
        self.bits, self.scope, self.virtual = bits, scope, virtual
        self.space, self.on_device = scope.partition(".")[0], False
        self._stride = -(-bits // 64) * 8 or 8
        self._launch: Launch | None = None
        self._copies: np.ndarray | None = None
        self._clear(1)

    def _clear(self, copies: int) -> None:
        if self._stride * copies > _MAX_BYTES:
            raise Unmodelled(f"{copies} copies of {self._stride} bytes")
        # `written` has a bit for each bit of `data`.
        self.data, self.written = np.zeros((2, self._stride * copies), np.uint8)
        # Known to be written throughout, which spares a look at each read.
        self.is_defined = False
        self._log: tuple[Launch, AccessLog] | None = None
        # Where undefined values were stored, in bits, whatever has replaced them since.
        self.spoiled: set[int] = set()

    def addresses(self, bits: np.ndarray, lanes: Lanes) -> np.ndarray:
        """In each lane's own copy. What a kernel leaves in such memory ends with it."""
        if self.scope.startswith("global") or lanes.launch is None:
            return bits
        if self._launch is not lanes.launch or self._copies is None:
            self._launch, copies = lanes.launch, lanes.launch.copies(self.scope, self.virtual)
            self._clear(int(copies.max()) + 1)
            self._copies = 8 * self._stride * copies[:, None]
        is_everyone = lanes.ids is lanes.launch.ids
        return np.asarray(bits + (self._copies if is_everyone else self._copies[lanes.ids]))

    def read(self, at: np.ndarray, element: Type) -> Val:
        if element.bits < 8:
            shift, ones = (at % 8).astype(np.uint8), 2**element.bits - 1
            array = convert((self.data[at // 8] >> shift & ones).view(np.int8), element)
            undefined = self.written[at // 8] >> shift & ones != ones
        else:
            index, word = _index(at, element), f"i{element.bits // 8}"
            array = self.data.view(element.numpy).take(index)
            if self.is_defined:
                return Val(array)
            undefined = self.written.view(word).take(index) != -1
        return Val(array, undefined if undefined.any() else None)

    def write(self, at: np.ndarray, value: Val, element: Type) -> None:
        array = convert(value.array, element)
        known: Any = -1 if value.undefined is None else np.where(value.undefined, 0, -1)
        self.is_defined &= value.undefined is None
        if value.undefined is not None and self.scope.startswith("global"):
            self.spoiled.update(at[value.undefined].tolist())
        if element.bits >= 8:
            index = _index(at, element)
            self.data.view(element.numpy)[index] = array
            self.written.view(f"i{element.bits // 8}")[index] = known
            return
        mask = ((2**element.bits - 1) << at % 8).astype(np.uint8)
        for memory, new in (self.data, array), (self.written, known):
            np.bitwise_and.at(memory, at // 8, ~mask)
            np.bitwise_or.at(memory, at // 8, (new << at % 8).astype(np.uint8) & mask)

    def log(self, launch: Launch) -> AccessLog:
        if self._log is None or self._log[0] is not launch:
            self._log = launch, AccessLog(launch, len(self.data), is_shared=self.space == "shared")
        return self._log[1]


@lru_cache
def _dense(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def _index(at: np.ndarray, element: Type) -> np.ndarray:
    """A shift is many times as quick as numpy's division."""
    return np.asarray(at >> (element.bits.bit_length() - 1))


@dataclass(frozen=True)
class Pointer:
    storage: Storage
    # From the start of the storage, with a row for each lane or one for all.
    bits: np.ndarray

    def take(self, rows: np.ndarray) -> "Pointer":
        return self if len(self.bits) == 1 else replace(self, bits=self.bits[rows])

    def moved(self, bits: np.ndarray | int) -> "Pointer":
        return replace(self, bits=self.bits + bits)


@dataclass(frozen=True)
class Buffer:
    """A TIR buffer or a Relax tensor: a shape laid over memory."""

    pointer: Pointer
    type: Type
    shape: tuple[int, ...]
    # In elements. Empty if it is dense.
    strides: tuple[int, ...] = ()

    @classmethod
    def new(cls, shape: tuple[int, ...], dtype: str, *, on_device: bool = False) -> "Buffer":
        element = parse_type(dtype)
        storage = Storage(int(np.prod(shape)) * element.bits * element.width)
        storage.on_device = on_device
        return cls(start_of(storage), element, shape)

    @classmethod
    def of(cls, array: np.ndarray, dtype: str = "", *, on_device: bool = False) -> "Buffer":
        buffer = cls.new(array.shape, dtype or array.dtype.name, on_device=on_device)
        flat = array.astype(dtypes.unpacked_dtype(array.dtype.name)).ravel()
        storage = buffer.pointer.storage
        if buffer.type.bits < 8:
            storage.write(buffer._everywhere(), Val(flat), buffer.type)
        else:  # A real model's weights are too many to address one by one.
            storage.data.view(buffer.type.numpy)[: flat.size] = convert(flat, buffer.type)
            storage.written[: flat.size * buffer.type.bits // 8] = 0xFF
        storage.is_defined = True
        return buffer

    def take(self, rows: np.ndarray) -> "Buffer":
        return replace(self, pointer=self.pointer.take(rows))

    def steps(self) -> tuple[int, ...]:
        return self.strides or _dense(self.shape)

    def contents(self) -> tuple[np.ndarray, np.ndarray]:
        """Its elements, and which of them were never written."""
        storage = self.pointer.storage
        if storage.is_defined and self.type.bits >= 8 and not self.pointer.bits.any():
            whole = storage.data.view(self.type.numpy)[: math.prod(self.shape)]
            return whole.reshape(self.shape).copy(), np.zeros(self.shape, bool)
        array, undefined = storage.read(self._everywhere(), self.type)
        undefined = np.zeros(array.shape, bool) if undefined is None else undefined
        return array.reshape(self.shape), undefined.reshape(self.shape)

    def spoiled(self) -> np.ndarray:
        """The elements that have held an undefined value."""
        return np.isin(self._everywhere(), list(self.pointer.storage.spoiled)).reshape(self.shape)

    def _everywhere(self) -> np.ndarray:
        return np.asarray(
            self.pointer.bits[0] + np.arange(int(np.prod(self.shape))) * self.type.bits
        )


def start_of(storage: Storage) -> Pointer:
    return Pointer(storage, np.zeros((1, 1), np.int64))
