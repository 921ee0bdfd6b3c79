"""Tensor maps: what the driver accepts as one, and where each element of a box lies."""

import math
import struct
from typing import NamedTuple

import numpy as np

from oracles.simulator.faults import Fault, Unmodelled
from oracles.simulator.values import Value

SIZE = 128
# The driver's own encoding is opaque, so this one is ours.
_LAYOUT = struct.Struct("<4sQ4B5Q4Q5H")
_MARK = b"tmap"
# By the numbers of CUtensorMapDataType. The others round or pack as they copy.
_KINDS = ("u8", "u16", "u32", "s32", "u64", "s64", "f16", "f32", "f64", "bf16")
_MAX_RANK, _MAX_BOX = 5, 256
CHUNK = 16


def swizzled(addresses: Value, span: int) -> Value:
    """In a span of 32, 64 or 128 bytes, chunks change places by the number of their 128 bytes."""
    return addresses ^ (addresses >> 7 & span // CHUNK - 1) * CHUNK


class TensorMap(NamedTuple):
    """Each tuple starts with the innermost axis. `strides` are in bytes, and leave that one out."""

    address: int
    type_number: int
    swizzle: int
    fills_with_nan: bool
    extents: tuple[int, ...]
    strides: tuple[int, ...]
    box: tuple[int, ...]

    @property
    def kind(self) -> str:
        return _KINDS[self.type_number]

    @property
    def item(self) -> int:
        return int(self.kind.lstrip("usbf")) // 8

    @property
    def span(self) -> int:
        return CHUNK << self.swizzle

    def encoded(self) -> bytes:
        self._check()
        lists = zip((self.extents, self.strides, self.box), (5, 4, 5), strict=True)
        padded = (n for each, most in lists for n in (*each, *[0] * most)[:most])
        return _LAYOUT.pack(_MARK, *self[:4], len(self.box), *padded).ljust(SIZE, b"\0")

    @classmethod
    def decoded(cls, data: bytes) -> "TensorMap | None":
        mark, address, kind, swizzle, fill, rank, *rest = _LAYOUT.unpack_from(data)
        lists = (*rest[:rank],), (*rest[5 : 4 + rank],), (*rest[9 : 9 + rank],)
        return cls(address, kind, swizzle, fill, *lists) if mark == _MARK else None

    def _check(self) -> None:
        if self.type_number >= len(_KINDS) or self.swizzle > 3:
            raise Unmodelled("a tensor map that converts its elements, or swizzles in atoms")
        row = self.box[0] * self.item if self.box else 0
        rules = {
            "its rank is not from 1 to 5": 0 < len(self.box) <= _MAX_RANK,
            "its address is not a multiple of 16": not self.address % CHUNK,
            "an extent is not from 1 to 2**32": all(0 < n <= 2**32 for n in self.extents),
            "a stride is not a multiple of 16 below 2**40": all(
                not n % CHUNK and n < 2**40 for n in self.strides
            ),
            "an extent of its box is not from 1 to 256": all(0 < n <= _MAX_BOX for n in self.box),
            "a row of its box is not a multiple of 16 bytes": not row % CHUNK,
            "a row of its box is longer than its swizzle": not self.swizzle or row <= self.span,
        }
        for broken in (rule for rule, holds in rules.items() if not holds):
            raise Fault("launch", "invalid tensor map", detail=broken)
        if self.swizzle and row < self.span and math.prod(self.box[1:]) > 1:
            raise Unmodelled("a tensor map whose rows are shorter than its swizzle")

    def places(self, corner: list[int], shared: int) -> tuple[Value, Value, Value]:
        """For each element of the box: its two addresses, and whether the tensor has it."""
        indices = np.indices(self.box[::-1]).reshape(len(self.box), -1)[::-1].T + corner
        is_inside = ((indices >= 0) & (indices < self.extents)).all(1)
        dense = shared + self.item * np.arange(len(indices))
        in_global = self.address + indices @ np.array([self.item, *self.strides])
        return swizzled(dense, self.span), in_global, is_inside
