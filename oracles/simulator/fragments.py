"""Matrices that a warp holds in its registers: moving them, unpacking them and multiplying them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from oracles.simulator.access import Pointer, Site
from oracles.simulator.lanes import Lanes
from oracles.simulator.operands import Operands, Reader, elements
from oracles.simulator.ordering import WARP
from oracles.simulator.rounding import FORMATS, fma64
from oracles.simulator.values import (
    F32,
    F64,
    S32,
    S64,
    U8,
    DType,
    Partial,
    Value,
    concrete,
    partial,
    parts,
    raw,
    spoil,
)

# The width of each kind of element.
BITS = {
    "b1": 1,
    **dict.fromkeys(("s4", "u4"), 4),
    **dict.fromkeys(("s8", "u8", "e4m3", "e5m2"), 8),
    **dict.fromkeys(("f16", "bf16"), 16),
    **dict.fromkeys(("tf32", "f32", "s32"), 32),
    "f64": 64,
}


class Matrices(NamedTuple):
    values: Value  # as float64, which holds every kind exactly
    origins: Value  # of each element's undefined bits, or 0


class Fragment:
    """The registers of one operand."""

    def __init__(self, operands: Operands, operand: str, kind: str) -> None:
        self.kind = kind
        self.names = elements(operand)
        self.word = S64 if kind == "f64" else S32
        self.readers: list[Reader] = [operands.reader(name, self.word) for name in self.names]

    def gather(self, lanes: Lanes, dtype: DType, count: int) -> Value:
        """The first `count` items of `dtype` in each lane, lane after lane."""
        each = self.word.itemsize // dtype.itemsize
        words = [read(lanes) for read in self.readers[: count // each]]
        if Partial not in map(type, words):
            return np.stack([lanes.spread(word) for word in words], 1).view(dtype).ravel()
        value, bits, origin = (
            np.stack([lanes.spread(part) for part in column], 1)
            for column in zip(*map(parts, words), strict=True)
        )
        return Partial(value.view(dtype).ravel(), bits.view(dtype).ravel(), origin.repeat(each))

    def scatter(self, lanes: Lanes, items: Value) -> None:
        """The reverse of `gather`. A lane with registers to spare repeats its items."""
        count = len(lanes.threads)
        words = list(concrete(items).view(self.word).reshape(count, -1).T)
        if type(items) is Partial:
            bits = items.bits.view(self.word).reshape(count, -1).T
            origin = items.origin * (raw(items.bits) != 0)
            words = list(map(partial, words, bits, origin.reshape(count, len(words), -1).max(2).T))
        for i, name in enumerate(self.names):
            lanes[name] = words[i % len(words)]

    def transfer(self, lanes: Lanes, site: Site, addresses: Value, *, loads: bool) -> None:
        """Loads or stores each lane's items, which are at its row of `addresses`."""
        count = addresses.size // len(lanes.threads)
        each = lanes.subset(np.arange(len(lanes.threads)).repeat(count))
        pointer = Pointer(addresses.ravel())
        if loads:
            self.scatter(lanes, *site.load(each, pointer))
        else:
            site.store(each, pointer, [self.gather(lanes, site.dtype, count)])

    def read(self, lanes: Lanes, places: Value) -> Matrices:
        """`places` has the shape of a warp's matrices, and numbers the elements lane by lane."""
        width = BITS[self.kind]
        data = self.gather(lanes, U8, places.size // WARP * width // 8)
        values = as_numbers(concrete(data), self.kind)
        origins = np.zeros(len(values), S64)
        if type(data) is Partial and width < 8:
            origins = data.origin.repeat(8 // width) * (_fields(data.bits, width) != 0)
        elif type(data) is Partial:
            origins = (data.origin * (data.bits != 0)).reshape(len(values), -1).max(1)
        shape = (-1, *places.shape[-2:])
        return Matrices(
            *(flat.reshape(-1, places.size)[:, places].reshape(shape) for flat in (values, origins))
        )

    def write(self, lanes: Lanes, places: Value, matrices: Matrices, *, saturate: bool) -> None:
        order = np.argsort(places.ravel())
        values, origins = (each.reshape(-1, places.size)[:, order].ravel() for each in matrices)
        if self.kind in FORMATS:
            values = FORMATS[self.kind].narrow(values)
        else:
            values = np.clip(values, -(2**31), 2**31 - 1) if saturate else values.astype(S64)
            values = values.astype(S32)
        self.scatter(lanes, spoil(values, origins != 0, origins) if origins.any() else values)


def _fields(data: Value, width: int) -> Value:
    """Splits bytes into unsigned fields, lowest first."""
    return (data[:, None] >> np.arange(0, 8, width) & 2**width - 1).ravel()


def as_numbers(data: Value, kind: str) -> Value:
    width = BITS[kind]
    if kind == "tf32":  # the hardware ignores the bits that tf32 lacks
        return (data.view(S32) & -(1 << 13)).view(F32).astype(F64)
    if kind in FORMATS:
        return FORMATS[kind].widen(data.view(FORMATS[kind].storage))
    fields = _fields(data, width) if width < 8 else data.view(f"u{width // 8}").astype(S64)
    sign = (kind[0] == "s") << width - 1
    return ((fields ^ sign) - sign).astype(F64)


def multiply_add(a: Matrices, b: Matrices, c: Matrices, words: Sequence[str]) -> Matrices:
    """a × b + c, for an instruction whose opcode has these words."""
    if "f64" in words:
        total, mode = c.values, next((w for w in words if w in ("rz", "rm", "rp")), "rn")
        for k in range(a.values.shape[2]):
            total = fma64(a.values[:, :, k, None], b.values[:, None, k], total, mode)
    elif "xor" in words:
        total = a.values @ (1 - b.values) + (1 - a.values) @ b.values + c.values
    else:
        total = a.values @ b.values + c.values
    # Undefined padding spoils only its own row or column.
    origins = np.maximum(a.origins.max(2)[:, :, None], b.origins.max(1)[:, None])
    return Matrices(total, np.maximum(origins, c.origins))
