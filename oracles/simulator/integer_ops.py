"""Integer, bit and move instructions."""

import functools
import operator
from collections.abc import Callable

import numpy as np

from oracles.simulator.ops import Op, bitwise, carries, instruction, moves, product, selects
from oracles.simulator.values import (
    PRED,
    S32,
    S64,
    SIGNED,
    TYPES,
    U32,
    U64,
    UNSIGNED,
    DType,
    Value,
    choose,
)

INT = r"([su](?:16|32|64))"
ANY = r"(pred|[sub](?:16|32|64)|f32|f64)"
LOGIC: dict[str, Callable[..., Value]] = {
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
}
RELATIONS: dict[str, Callable[..., Value]] = {
    **{name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")},
    "lo": operator.lt,
    "ls": operator.le,
    "hi": operator.gt,
    "hs": operator.ge,
}


def _wider(dtype: DType) -> DType:
    return np.dtype(f"{dtype.kind}{2 * dtype.itemsize}")


def _high(a: Value, b: Value) -> Value:
    """The upper half of a product."""
    if a.itemsize < 8:
        wide = _wider(a.dtype)
        return (a.astype(wide) * b.astype(wide) >> 8 * a.itemsize).astype(a.dtype)
    x, y, low = a.view(U64), b.view(U64), 0xFFFFFFFF
    middle = (x >> 32) * (y & low) + ((x & low) * (y & low) >> 32)
    other = (x & low) * (y >> 32) + (middle & low)
    high = ((x >> 32) * (y >> 32) + (middle >> 32) + (other >> 32)).view(a.dtype)
    return high - b * (a < 0) - a * (b < 0)


def _ones(count: Value, dtype: DType) -> Value:
    return ~(~dtype.type(0) << count.astype(dtype))


@instruction(rf"mov\.{ANY}")
# There is one address space.
@instruction(r"cvta(?:\.to)?\.(?:global|shared(?:::c\w+)?|local|const|param)\.(u32|u64)")
def _move(kind: str) -> Op:
    return Op(lambda a: a, (TYPES[kind.replace("u", "s")],), moves(0))


@instruction(r"pack([24])\.b(16|32|64)")
def _pack(count: str, bits: str) -> Op:
    whole, step = TYPES["b" + bits], int(bits) // int(count)

    def pack(*pieces: Value) -> Value:
        shifted = (piece.astype(whole) << step * i for i, piece in enumerate(pieces))
        return functools.reduce(operator.or_, shifted)

    return Op(pack, (UNSIGNED[step // 8],) * int(count), moves(0, 1, 2, 3), cost=4)


@instruction(r"unpack([24])\.b(16|32|64)")
def _unpack(count: str, bits: str) -> Op:
    step = int(bits) // int(count)

    def unpack(a: Value) -> Value:
        return tuple((a >> at).astype(SIGNED[step // 8]) for at in range(0, int(bits), step))

    return Op(unpack, (TYPES["b" + bits],), moves(0), cost=4, results=int(count))


@instruction(rf"selp\.{ANY}")
def _select(kind: str) -> Op:
    return Op(lambda a, b, p: choose(p, a, b), (TYPES[kind], TYPES[kind], PRED), selects, cost=2)


@instruction(rf"(add|sub)\.{INT}")
def _add(name: str, kind: str) -> Op:
    return Op(getattr(operator, name), (TYPES["s" + kind[1:]],) * 2, carries)


@instruction(rf"(mul|mad)\.(lo|hi|wide)\.{INT}")
def _multiply(name: str, half: str, kind: str) -> Op:
    dtype = TYPES[kind]
    result = _wider(dtype) if half == "wide" else dtype
    halves: dict[str, Callable[..., Value]] = {
        "lo": operator.mul,
        "hi": _high,
        "wide": lambda a, b: a.astype(result) * b.astype(result),
    }
    multiply = halves[half]
    op = Op(multiply, (dtype, dtype))
    if name == "mad":
        op = Op(lambda a, b, c: multiply(a, b) + c, (dtype, dtype, result))
    return op._replace(cost=8) if half == "hi" else op._replace(rule=product, cost=2)


@instruction(rf"(add|sub|mad)(c?)(?:\.(lo|hi))?(\.cc)?\.{INT}")
def _with_carry(name: str, carry_in: str, half: str, carry_out: str, kind: str) -> Op:
    dtype = TYPES[kind]
    unsigned = UNSIGNED[dtype.itemsize]

    def chain(*operands: Value) -> Value:
        carry = operands[-1].astype(unsigned) if carry_in else unsigned.type(0)
        a, b = operands[:2]
        if name == "mad":
            a, b = _high(a, b) if half == "hi" else a * b, operands[2]
        a, b = a.view(unsigned), b.view(unsigned)
        if name == "sub":
            total, out = a - b - carry, (a < b) | (a - b < carry)
        else:
            total, out = a + b + carry, (a + b < a) | (a + b + carry < carry)
        return (total, out) if carry_out else total

    inputs = (dtype,) * (3 if name == "mad" else 2) + ((PRED,) if carry_in else ())
    return Op(chain, inputs, cost=8, results=2 if carry_out else 1)


@instruction(rf"(div|rem|min|max)\.{INT}")
def _binary(name: str, kind: str) -> Op:
    table: dict[str, Callable[..., Value]] = {
        "div": lambda a, b: (a - np.fmod(a, b)) // b,
        "rem": np.fmod,
        "min": np.minimum,
        "max": np.maximum,
    }
    return Op(table[name], (TYPES[kind],) * 2, cost=6 if name in ("div", "rem") else 1)


@instruction(r"(abs|neg)\.(s16|s32|s64)")
def _sign(name: str, kind: str) -> Op:
    return Op(abs, (TYPES[kind],)) if name == "abs" else Op(operator.neg, (TYPES[kind],), carries)


@instruction(rf"(and|or|xor|not)\.{ANY}")
def _logic(name: str, kind: str) -> Op:
    if name == "not":
        return Op(operator.invert, (TYPES[kind],), bitwise)
    return Op(LOGIC[name], (TYPES[kind],) * 2, bitwise)


@instruction(r"lop3\.b32")
def _lop3() -> Op:
    def lop3(a: Value, b: Value, c: Value, table: Value) -> Value:
        rows = (
            (a if row & 4 else ~a) & (b if row & 2 else ~b) & (c if row & 1 else ~c)
            for row in range(8)
            if table >> row & 1
        )
        return functools.reduce(operator.or_, rows, np.int32(0))

    return Op(lop3, (S32,) * 4, bitwise, cost=12)


@instruction(r"(shl|shr)\.([sub](?:16|32|64))")
def _shift(name: str, kind: str) -> Op:
    # As in PTX, numpy shifts everything out when the count is past the width or negative.
    dtype = TYPES[kind.replace("b", "u") if name == "shr" else kind]
    shift = operator.lshift if name == "shl" else operator.rshift
    if dtype.itemsize == 2:
        return Op(lambda a, n: shift(a, np.minimum(n, 16).astype(dtype)), (dtype, U32), moves(0))
    return Op(shift, (dtype, dtype), moves(0))


@instruction(r"shf\.([lr])\.(wrap|clamp)\.b32")
def _funnel(side: str, mode: str) -> Op:
    def funnel(low: Value, high: Value, count: Value) -> Value:
        count = count & 31 if mode == "wrap" else np.minimum(count, 32)
        right = count if side == "r" else 32 - count
        return low >> right | high << 32 - right

    return Op(funnel, (U32,) * 3, moves(0, 1), cost=5)


@instruction(r"prmt\.b32")
def _permute() -> Op:
    def permute(a: Value, b: Value, selector: Value) -> Value:
        pool, result = a.astype(U64) | b.astype(U64) << 32, np.uint32(0)
        for i in range(4):
            pick = selector >> 4 * i
            byte = (pool >> (pick & 7) * 8).astype(U32) & 0xFF
            result = result | choose(pick & 8 != 0, (byte >> 7) * 0xFF, byte) << 8 * i
        return result

    return Op(permute, (U32,) * 3, moves(0, 1), cost=24)


@instruction(r"bfe\.([su](?:32|64))")
def _extract(kind: str) -> Op:
    dtype = TYPES[kind]

    def extract(a: Value, start: Value, length: Value) -> Value:
        start, length = (start & 0xFF).astype(dtype), (length & 0xFF).astype(dtype)
        mask = _ones(length, dtype)
        field = a >> start & mask
        if dtype.kind == "u":
            return field
        return field | ~mask * (a >> start + length - 1 & 1) * (length != 0)

    return Op(extract, (dtype, U32, U32), moves(0), cost=3)


@instruction(r"bfi\.b(32|64)")
def _insert(bits: str) -> Op:
    dtype = TYPES["u" + bits]

    def insert(field: Value, base: Value, start: Value, length: Value) -> Value:
        start = (start & 0xFF).astype(dtype)
        mask = _ones(length & 0xFF, dtype) << start
        return base & ~mask | field << start & mask

    return Op(insert, (dtype, dtype, U32, U32), moves(0, 1), cost=4)


def _bit_length(a: Value) -> Value:
    for shift in (1, 2, 4, 8, 16, 32):
        a = a | a >> shift
    return np.bitwise_count(a).astype(S32)


@instruction(r"(popc|clz)\.b(32|64)")
def _count(name: str, bits: str) -> Op:
    if name == "popc":
        return Op(lambda a: np.bitwise_count(a).astype(S32), (TYPES["u" + bits],))
    return Op(lambda a: int(bits) - _bit_length(a), (TYPES["u" + bits],), cost=14)


@instruction(r"bfind(\.shiftamt)?\.([su])(32|64)")
def _find(as_shift: str, sign: str, bits: str) -> Op:
    def find(a: Value) -> Value:
        top = _bit_length(choose(a < 0, ~a, a)) - 1
        return choose(top < 0, top, int(bits) - 1 - top) if as_shift else top

    return Op(find, (TYPES[sign + bits],), cost=18)


@instruction(r"brev\.b(32|64)")
def _reverse(bits: str) -> Op:
    width = int(bits)

    def reverse(a: Value) -> Value:
        return functools.reduce(operator.or_, ((a >> i & 1) << width - 1 - i for i in range(width)))

    return Op(reverse, (TYPES["u" + bits],), moves(0), cost=4 * width)


@instruction(r"dp(4|2)a(?:\.(lo|hi))?\.([su])32\.([su])32")
def _dot(count: str, half: str, left: str, right: str) -> Op:
    ways = int(count)
    a_type, b_type = TYPES[f"{left}{32 // ways}"], TYPES[f"{right}8"]

    def dot(a: Value, b: Value, total: Value) -> Value:
        b = b >> 16 if half == "hi" else b
        for i in range(ways):
            x, y = (a >> 32 // ways * i).astype(a_type), (b >> 8 * i).astype(b_type)
            total = total + x.astype(S32) * y.astype(S32)
        return total

    return Op(dot, (S32,) * 3, cost=8 * ways)


@instruction(r"(mul|mad)24\.(lo|hi)\.([su]32)")
def _multiply24(name: str, half: str, kind: str) -> Op:
    def multiply(a: Value, b: Value, c: Value = 0) -> Value:
        whole = (a << 8 >> 8).astype(S64) * (b << 8 >> 8).astype(S64)
        return (whole >> 16 * (half == "hi")).astype(a.dtype) + c

    return Op(multiply, (TYPES[kind],) * (2 if name == "mul" else 3), cost=8)


@instruction(r"cnot\.(b16|b32|b64)")
def _is_zero(kind: str) -> Op:
    return Op(lambda a: (a == 0).astype(a.dtype), (TYPES[kind],), cost=2)


@instruction(rf"slct\.{ANY}\.(s32|f32)")
def _select_by_sign(kind: str, test: str) -> Op:
    inputs = (TYPES[kind], TYPES[kind], TYPES[test])
    return Op(lambda a, b, c: choose(c >= 0, a, b), inputs, moves(0, 1), cost=3)


@instruction(r"bmsk\.(clamp|wrap)\.b32")
def _mask(mode: str) -> Op:
    keep = np.uint32(31 if mode == "wrap" else 2**32 - 1)
    return Op(lambda start, length: _ones(length & keep, U32) << (start & keep), (U32, U32), cost=5)


@instruction(r"szext\.(clamp|wrap)\.([su]32)")
def _extend(mode: str, kind: str) -> Op:
    def extend(a: Value, length: Value) -> Value:
        length = length & 31 if mode == "wrap" else np.minimum(length, 32)
        spare = (32 - length).astype(a.dtype)
        return a << spare >> spare

    return Op(extend, (TYPES[kind], U32), moves(0), cost=5)


@instruction(rf"sad\.{INT}")
def _absolute_difference(kind: str) -> Op:
    return Op(lambda a, b, c: choose(a < b, b - a, a - b) + c, (TYPES[kind],) * 3, cost=5)


@instruction(r"cvt(\.sat)?\.([su]\d+)\.([su]\d+)")
def _convert(saturate: str, to: str, source: str) -> Op:
    dtype = TYPES[to]
    if not saturate:
        return Op(lambda a: a.astype(dtype), (TYPES[source],), moves(0))
    ranges = np.iinfo(dtype), np.iinfo(TYPES[source])
    low, high = max(r.min for r in ranges), min(r.max for r in ranges)
    return Op(lambda a: np.clip(a, low, high).astype(dtype), (TYPES[source],), cost=4)


@instruction(r"cvt\.pack\.sat\.([su])(16|8)\.s32(?:\.b32)?")
def _saturate_and_pack(sign: str, bits: str) -> Op:
    limits, width = np.iinfo(TYPES[sign + bits]), int(bits)

    def pack(a: Value, b: Value, rest: Value = 0) -> Value:
        a, b = (np.clip(x, limits.min, limits.max).astype(S64) % 2**width for x in (a, b))
        return (a << width | b).astype(S32) | rest << 16

    return Op(pack, (S32,) * (2 if width == 16 else 3), cost=12)
