"""Floating-point instructions, comparisons and conversions."""

import operator
from collections.abc import Callable, Sequence

import numpy as np

from oracles.simulator.integer_ops import LOGIC, RELATIONS
from oracles.simulator.ops import Op, instruction, mixes
from oracles.simulator.rounding import FORMATS, TO_WHOLE, Format, flush, fma32, fma64, sum_to_odd
from oracles.simulator.values import (
    F32,
    F64,
    PRED,
    S64,
    TYPES,
    U16,
    U32,
    UNSIGNED,
    Value,
    all_bits,
    cast,
    choose,
    raw,
)

Fn = Callable[..., Value]
FLOAT = r"(f16|bf16|f32|f64)(x2)?"
FLAGS = r"((?:\.(?:ftz|sat|relu|satfinite|NaN))*)"


def _extreme(pick: Fn, merge_zeros: Fn) -> Fn:
    # numpy does not order -0 before +0.
    return lambda a, b: choose(a == b, merge_zeros(raw(a), raw(b)).view(a.dtype), pick(a, b))


# Worked out in float64, which has digits enough that rounding again does no harm.
_FUNCTIONS: dict[str, tuple[int, Fn]] = {
    "mul": (2, operator.mul),
    "div": (2, operator.truediv),
    "rcp": (1, lambda a: 1 / a),
    "sqrt": (1, np.sqrt),
    "rsqrt": (1, lambda a: 1 / np.sqrt(a)),
    "ex2": (1, np.exp2),
    "lg2": (1, np.log2),
    "sin": (1, np.sin),
    "cos": (1, np.cos),
    "tanh": (1, np.tanh),
    "abs": (1, abs),
    "neg": (1, operator.neg),
    "copysign": (2, lambda sign, size: np.copysign(size, sign)),
    "min": (2, _extreme(np.fmin, operator.or_)),
    "max": (2, _extreme(np.fmax, operator.and_)),
    "min.NaN": (2, _extreme(np.minimum, operator.or_)),
    "max.NaN": (2, _extreme(np.maximum, operator.and_)),
}
# The operands and the addend of the fused multiply-add that each of these is.
_AS_FMA: dict[str, tuple[int, Fn]] = {
    "add": (2, lambda a, b: (a, np.float64(1), b)),
    "sub": (2, lambda a, b: (a, np.float64(1), -b)),
    "fma": (3, lambda a, b, c: (a, b, c)),
    "mad": (3, lambda a, b, c: (a, b, c)),
}
# What numpy rounds to nearest in float32 and float64 by itself.
_NATIVE: dict[str, Fn] = {
    "add": operator.add,
    "sub": operator.sub,
    **{name: _FUNCTIONS[name][1] for name in ("mul", "div", "rcp", "sqrt", "abs", "neg")},
    **{name: _FUNCTIONS[name][1] for name in ("copysign", "min", "max", "min.NaN", "max.NaN")},
}
_COMPARISONS: dict[str, Fn] = {
    **RELATIONS,
    "ne": lambda a, b: (a < b) | (a > b),
    "equ": lambda a, b: ~((a < b) | (a > b)),
    "neu": operator.ne,
    "ltu": lambda a, b: ~(a >= b),
    "leu": lambda a, b: ~(a > b),
    "gtu": lambda a, b: ~(a <= b),
    "geu": lambda a, b: ~(a < b),
    "num": lambda a, b: (a == a) & (b == b),
    "nan": lambda a, b: (a != a) | (b != b),
}
_CLASSES: dict[str, Fn] = {
    "finite": np.isfinite,
    "infinite": np.isinf,
    "number": lambda a: a == a,
    "notanumber": np.isnan,
    "normal": lambda a: np.isfinite(a) & (flush(a) == a),
    "subnormal": lambda a: np.isfinite(a) & (flush(a) != a),
}


def _same(x: Value) -> Value:
    return x


def _flusher(kind: str, flags: str) -> Fn:
    if ".ftz" not in flags:
        return _same
    if kind == "bf16":
        return lambda x: choose(x & 0x7F80 == 0, x & 0x8000, x)
    return flush


def _limit(x: Value, form: Format, flags: str) -> Value:
    """Applies the modifiers that clamp a float64 result."""
    if ".satfinite" in flags:
        x = np.clip(x, -form.largest, form.largest)
    elif ".sat" in flags:
        x = np.fmin(np.fmax(x, 0), 1) + 0
    return choose(x <= 0, np.float64(0), x) if ".relu" in flags else x


def _halves(x: Value) -> tuple[Value, Value]:
    half = UNSIGNED[x.itemsize // 2]
    return x.astype(half), (x >> 8 * half.itemsize).astype(half)


def _join(low: Value, high: Value) -> Value:
    half, whole = UNSIGNED[low.itemsize], UNSIGNED[2 * low.itemsize]
    return low.view(half).astype(whole) | high.view(half).astype(whole) << 8 * half.itemsize


def _paired(op: Op) -> Op:
    """`op` on each half of packed operands."""

    def both(*operands: Value) -> Value:
        sides = zip(*map(_halves, operands), strict=True)
        return _join(*(op.fn(*map(cast, side, op.inputs)) for side in sides))

    def rule(_: object, __: object, bits: Sequence[Value], result: Value) -> Value:
        sides = zip(*map(_halves, bits), strict=True)
        return _join(*(mixes(_, _, side, _halves(result)[0]) for side in sides))

    inputs = tuple(UNSIGNED[2 * dtype.itemsize] for dtype in op.inputs)
    return Op(both, inputs, rule, 2 * op.cost + 10)


def _flushed(fn: Fn, arity: int, f: Fn) -> Fn:
    by_arity: list[Fn] = [
        lambda a: f(fn(f(a))),
        lambda a, b: f(fn(f(a), f(b))),
        lambda a, b, c: f(fn(f(a), f(b), f(c))),
    ]
    return fn if f is _same else by_arity[arity - 1]


@instruction(r"(rcp|rsqrt)\.approx\.ftz\.f64")
def _coarse(name: str) -> Op:
    def upper_word(x: Value) -> Value:
        return flush((x.view(S64) & -(2**32)).view(F64))

    fn = _FUNCTIONS[name][1]
    return Op(lambda a: upper_word(fn(choose(a != a, a, upper_word(a)))), (F64,), cost=16)


@instruction(r"div\.approx(\.ftz)?\.f32")
def _fast_divide(flags: str) -> Op:
    def divide(a: Value, b: Value) -> Value:
        # The hardware multiplies by a reciprocal, which is flushed for a huge divisor.
        return a / choose(abs(b) > 2.0**126, b * np.float32(np.inf), b)

    return Op(_flushed(divide, 2, _flusher("f32", flags)), (F32, F32), cost=8)


@instruction(
    rf"({'|'.join([*_AS_FMA, *_FUNCTIONS])})(?:\.(r[nzmp])|\.approx|\.full)?{FLAGS}\.{FLOAT}"
)
def _arithmetic(name: str, mode: str, flags: str, kind: str, pair: str) -> Op | None:
    form, mode = FORMATS[kind], mode or "rn"
    name += ".NaN" if ".NaN" in flags and ".NaN" not in name else ""
    arity, wide = _AS_FMA.get(name) or _FUNCTIONS[name]
    plain = mode == "rn" and ".sat" not in flags

    def general(*operands: Value) -> Value:
        result = wide(*map(form.widen, operands))
        if name in _AS_FMA:
            a, b, c = result
            result = fma64(a, b, c, mode) if kind == "f64" else sum_to_odd(a * b, c, mode)
        return form.narrow(_limit(result, form, flags), mode)

    fn: Fn = general
    cost = 30 if name in _AS_FMA or kind == "bf16" else 12
    if plain and kind in ("f32", "f64") and name in _NATIVE:
        fn, cost = _NATIVE[name], 3
    elif plain and kind == "f32" and arity == 3 and ".ftz" in flags:
        fn, cost = fma32, 10
    elif kind == "f64" and name == "mul":
        zero = np.float64(0.0 if mode == "rm" else -0.0)
        fn, cost = (lambda a, b: fma64(a, b, zero, mode)), 60
    elif kind == "f64" and name in _AS_FMA:
        cost = 60
    elif kind == "f64" and mode != "rn":
        return None
    op = Op(_flushed(fn, arity, _flusher(kind, flags)), (form.storage,) * arity, cost=cost)
    return _paired(op) if pair else op


@instruction(rf"testp\.({'|'.join(_CLASSES)})\.(f32|f64)")
def _classify(name: str, kind: str) -> Op:
    return Op(_CLASSES[name], (TYPES[kind],))


def _comparison(relation: str, logic: str, flags: str, kind: str) -> Op:
    test: Fn
    if kind in FORMATS:
        compare, f = _COMPARISONS[relation], _flusher(kind, flags)
        widen = FORMATS[kind].widen if kind == "bf16" else _same
        test, cost = (lambda a, b: compare(widen(f(a)), widen(f(b)))), 4
    else:
        test, cost = RELATIONS[relation], 1
    if logic:
        return Op(lambda a, b, p: LOGIC[logic](test(a, b), p), (TYPES[kind], TYPES[kind], PRED))
    return Op(test, (TYPES[kind],) * 2, cost=cost)


_COMPARE = rf"({'|'.join(_COMPARISONS)})(?:\.(and|or|xor))?(\.ftz)?"
_SCALAR = r"([sub](?:16|32|64)|f16|bf16|f32|f64)"
instruction(rf"setp\.{_COMPARE}\.{_SCALAR}")(_comparison)


@instruction(rf"setp\.{_COMPARE}\.(f16|bf16)x2")
def _compare_pair(relation: str, logic: str, flags: str, kind: str) -> Op:
    one = _comparison(relation, logic, flags, kind)

    def both(a: Value, b: Value, *rest: Value) -> Value:
        sides = zip(_halves(a), _halves(b), strict=True)
        return tuple(one.fn(*map(cast, side, one.inputs), *rest) for side in sides)

    return Op(both, (U32, U32, *one.inputs[2:]), cost=16, results=2)


@instruction(rf"set\.{_COMPARE}\.{_SCALAR}(?:x2)?\.{_SCALAR}(x2)?")
def _set(relation: str, logic: str, flags: str, to: str, kind: str, pair: str) -> Op | None:
    test = _comparison(relation, logic, flags, kind)

    def encode(*operands: Value) -> Value:
        truth = test.fn(*operands)
        if to in FORMATS:
            return FORMATS[to].narrow(truth.astype(F64))
        return all_bits(truth, U16 if pair else TYPES[to])

    op = Op(encode, test.inputs, cost=8)
    if pair:
        return None if logic else _paired(op)
    return op


@instruction(rf"cvt\.(r[nzmp]){FLAGS}\.(f16|bf16|f32|f64)\.([su]\d+)")
def _from_integer(mode: str, flags: str, to: str, source: str) -> Op:
    form = FORMATS[to]

    def convert(a: Value) -> Value:
        if a.itemsize < 8:
            wide = a.astype(F64)
        else:
            high, low = (a >> 32).astype(F64), (a & 0xFFFFFFFF).astype(F64)
            if to == "f64":
                return a.astype(F64) if mode == "rn" else fma64(high, F64.type(2**32), low, mode)
            wide = sum_to_odd(high * 2.0**32, low)
        return form.narrow(_limit(wide, form, flags), mode)

    return Op(convert, (TYPES[source],), cost=6)


@instruction(rf"cvt\.(r[nzmp])i{FLAGS}\.([su]\d+)\.(f16|bf16|f32|f64)")
def _to_integer(mode: str, flags: str, to: str, source: str) -> Op:
    form, dtype, f = FORMATS[source], TYPES[to], _flusher(source, flags)
    limits = np.iinfo(dtype)
    top_bit = dtype.type(1) << 8 * dtype.itemsize - 1
    for_nan = top_bit if source == "f64" or dtype.itemsize == 8 else dtype.type(0)

    def convert(a: Value) -> Value:
        whole = TO_WHOLE[mode](form.widen(f(a)))
        result = np.maximum(whole, float(limits.min)).astype(dtype)
        result = choose(whole >= float(limits.max), dtype.type(limits.max), result)
        return choose(whole != whole, for_nan, result)

    return Op(convert, (form.storage,), cost=12)


_NARROW = r"(f16|bf16|tf32|f32|f64|e4m3|e5m2)(x2)?"


@instruction(rf"cvt(?:\.(rna|r[nzmp])(i?))?{FLAGS}\.{_NARROW}\.{_NARROW}")
def _between_floats(
    mode: str, whole: str, flags: str, to: str, to_pair: str, source: str, source_pair: str
) -> Op:
    tf32 = FORMATS["f32"]._replace(precision=11)
    old, new, mode = FORMATS[source], FORMATS.get(to, tf32), mode or "rn"
    before, after = (_flusher(kind, flags if kind == "f32" else "") for kind in (source, to))

    def convert(a: Value) -> Value:
        wide = old.widen(before(a))
        wide = TO_WHOLE[mode](wide) if whole else wide
        return after(new.narrow(_limit(wide, new, flags), mode))

    def rule(_: object, __: object, bits: Sequence[Value], result: Value) -> Value:
        return _join(*(mixes(_, _, [b], _halves(result)[0]) for b in reversed(bits)))

    op = Op(convert, (old.storage,), cost=8 if new.dtype is new.storage else 30)
    if source_pair:
        return _paired(op)
    if to_pair:
        return Op(lambda a, b: _join(convert(b), convert(a)), op.inputs * 2, rule, 2 * op.cost)
    return op
