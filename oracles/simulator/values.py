"""What a register holds: a numpy scalar if all lanes agree, else an array, or a `Partial`."""

import functools
import struct
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from oracles.simulator.faults import Unmodelled

# numpy's stubs cannot express "a scalar or an array of a dtype chosen at run time".
Value: TypeAlias = Any
DType: TypeAlias = np.dtype[Any]

PRED = np.dtype(bool)
SIGNED: dict[int, DType] = {size: np.dtype(f"i{size}") for size in (1, 2, 4, 8)}
UNSIGNED: dict[int, DType] = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}
S32, S64 = SIGNED[4], SIGNED[8]
U8, U16, U32, U64 = UNSIGNED.values()
F16, F32, F64 = np.dtype("f2"), np.dtype("f4"), np.dtype("f8")

# Untyped bits are held signed, like the index arithmetic that they mostly mix with.
TYPES: dict[str, DType] = {
    **{f"{kind}{8 * size}": dtype for size, dtype in SIGNED.items() for kind in "sb"},
    **{f"u{8 * size}": dtype for size, dtype in UNSIGNED.items()},
    "pred": PRED,
    "f16": F16,
    "f32": F32,
    "f64": F64,
    "bf16": U16,
    "tf32": F32,
    "f16x2": U32,
    "bf16x2": U32,
    "e4m3x2": U16,
    "e5m2x2": U16,
}

# The origin of what a block outside the sample would have written. It is right for all we know, so
# it is never a fault, and it prevails wherever origins meet.
UNKNOWN = np.int64(2**63 - 1)


@dataclass(eq=False, slots=True)
class Partial:
    """A value with undefined bits. `origin` numbers, per lane, the event that they came from."""

    value: Value
    bits: Value  # of the same dtype as `value`
    origin: Value
    dtype = None  # never the dtype that a reader wants, which sends it down its slow path


def raw(value: Value) -> Value:
    """The same bits, in a dtype that has bitwise operators."""
    return value.view(UNSIGNED[value.itemsize]) if value.dtype.kind == "f" else value


def partial(value: Value, bits: Value, origin: Value) -> Value:
    """`value` with `bits` undefined: a plain value if there are none."""
    if not np.count_nonzero(raw(bits)):
        return value
    return Partial(value, bits.view(value.dtype), origin)


def parts(value: Value) -> tuple[Value, Value, Value]:
    if type(value) is Partial:
        return value.value, value.bits, value.origin
    return value, value.dtype.type(0), np.int64(0)


def concrete(value: Value) -> Value:
    return value.value if type(value) is Partial else value


def is_unknown(value: Value) -> Value:
    """For each lane."""
    _, bits, origin = parts(value)
    return (raw(bits) != 0) & (origin == UNKNOWN)


def all_bits(where: Value, dtype: DType) -> Value:
    """Every bit set in the lanes of `where`, in the `raw` form of `dtype`."""
    if dtype == PRED:
        return where
    mask = -where.astype(SIGNED[dtype.itemsize])
    return raw(mask.view(dtype))


def spoil(value: Value, where: Value, origin: Value) -> Value:
    """`value`, made wholly undefined in some lanes."""
    value, bits, earlier = parts(value)
    bits = raw(bits) | all_bits(where, value.dtype)
    return partial(value, bits, choose(where, origin, earlier))


def choose(condition: Value, a: Value, b: Value) -> Value:
    if condition.ndim:
        return np.where(condition, a, b)
    return a if condition else b


def cast(value: Value, dtype: DType) -> Value:
    """Reinterprets bits, cutting or extending them as integers if the widths differ."""
    if type(value) is Partial:
        return partial(cast(value.value, dtype), cast(value.bits, dtype), value.origin)
    if value.itemsize == dtype.itemsize:
        return value.view(dtype)
    return raw(value).astype(SIGNED[dtype.itemsize]).view(dtype)


def take(value: Value, index: Value) -> Value:
    if type(value) is Partial:
        return partial(*(take(part, index) for part in parts(value)))
    return value[index] if value.ndim else value


def put(old: Value | None, index: Value, new: Value, count: int) -> Value:
    """A copy of `old`, `count` lanes wide, with `new` at `index`. None: the rest do not matter."""
    if type(old) is Partial or type(new) is Partial:
        olds = (None,) * 3 if old is None else parts(old)
        return partial(*(put(o, index, n, count) for o, n in zip(olds, parts(new), strict=True)))
    if old is None:
        if not new.ndim:
            return new
        result = np.zeros(count, new.dtype)
    else:
        result = np.empty(count, new.dtype)
        result[:] = old if old.dtype is new.dtype else cast(old, new.dtype)
    result[index] = new
    return result


@functools.lru_cache(4096)
def literal(text: str, dtype: DType) -> Value:
    try:
        if text[:2] in ("0f", "0F", "0d", "0D"):
            size = 4 if text[1] in "fF" else 8
            number = UNSIGNED[size].type(int(text[2:], 16)).view(f"f{size}")
            return number.astype(dtype) if dtype.kind == "f" else cast(number, dtype)
        if "." in text:
            return dtype.type(float(text))
        whole = int(text.rstrip("U"), 0)
    except ValueError:
        raise Unmodelled(f"the operand {text}") from None
    if dtype == PRED:
        return np.bool_(whole)
    return np.frombuffer(struct.pack("<Q", whole % 2**64), dtype)[0]
