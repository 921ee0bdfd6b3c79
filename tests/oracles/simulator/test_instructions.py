"""Single instructions against their definitions, written over Python's exact numbers."""

import math
import random
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import ml_dtypes
import numpy as np
import pytest

Run = Callable[..., Any]
COUNT = 512
FLOATS: dict[str, Any] = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": "f4", "f64": "f8"}


def execute(run: Run, text: str, out: Any, *inputs: Any) -> Any:
    """Runs PTX on each element. Lane 0 runs again alone, where its registers are scalars."""
    arrays = [np.zeros(len(inputs[0]), out), *inputs]
    kinds = [
        {2: ("short", "h"), 4: ("int", "r"), 8: ("long long", "l")}[a.itemsize] for a in arrays
    ]
    parameters = ", ".join(f"{kind}* p{i}" for i, (kind, _) in enumerate(kinds))
    result, *sources = (f'"{"=" * (i == 0)}{c}"(p{i}[t])' for i, (_, c) in enumerate(kinds))
    if ";" not in text:
        text += f" {', '.join(f'%{i}' for i in range(len(arrays)))};"
    source = f"""KERNEL({parameters}) {{
      int t = threadIdx.x; asm("{text}" : {result} : {", ".join(sources)}); }}"""
    together = run(source, *arrays, block=(len(inputs[0]),), arch="sm_90")
    for i in range(0, len(together), 37):
        alone = run(source, *(a[i : i + 1] for a in arrays), block=(1,), arch="sm_90")
        assert alone[0] == together[i] or alone[0] != alone[0]
    return together


def signed(value: int, bits: int) -> int:
    return (value + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


def permute(a: int, b: int, c: int) -> int:
    pool = (a | b << 32).to_bytes(8, "little")
    picks = [c >> 4 * i & 15 for i in range(4)]
    return int.from_bytes([pool[p & 7] // 128 * 255 if p & 8 else pool[p] for p in picks], "little")


def extract(a: int, start: int, length: int) -> int:
    start, length = start & 255, length & 255
    return signed(a >> start, length) if length else 0


def insert(a: int, b: int, start: int, length: int) -> int:
    mask = (1 << (length & 255)) - 1 << (start & 255)
    return b & ~mask | a << (start & 255) & mask


INTEGER = [
    ("mul.hi.s64", "i8 i8 i8", lambda a, b: a * b >> 64),
    ("mul.hi.u64", "u8 u8 u8", lambda a, b: a * b >> 64),
    ("mul.hi.s16", "i2 i2 i2", lambda a, b: a * b >> 16),
    ("mad.wide.s32", "i8 i4 i4 i8", lambda a, b, c: a * b + c),
    ("div.s64", "i8 i8 i8", lambda a, b: int(Fraction(a, b)) if b else None),
    ("rem.s32", "i4 i4 i4", lambda a, b: a - b * int(Fraction(a, b)) if b else None),
    ("shr.s64", "i8 i8 u4", lambda a, n: a >> min(n, 64)),
    ("shr.u16", "u2 u2 u4", lambda a, n: a >> min(n, 16)),
    ("shl.b32", "u4 u4 u4", lambda a, n: a << min(n, 32)),
    ("shf.l.wrap.b32", "u4 u4 u4 u4", lambda a, b, n: (a | b << 32) << n % 32 >> 32),
    ("shf.r.clamp.b32", "u4 u4 u4 u4", lambda a, b, n: (a | b << 32) >> min(n, 32)),
    ("prmt.b32", "u4 u4 u4 u4", permute),
    ("bfe.s32", "i4 i4 u4 u4", extract),
    ("bfi.b32", "u4 u4 u4 u4 u4", insert),
    ("lop3.b32 %0, %1, %2, %3, 0x6a;", "u4 u4 u4 u4", lambda a, b, c: a & b ^ c),
    ("clz.b64", "i4 u8", lambda a: 64 - a.bit_length()),
    ("bfind.s32", "i4 i4", lambda a: max(a, ~a).bit_length() - 1),
    ("brev.b32", "u4 u4", lambda a: int(f"{a:032b}"[::-1], 2)),
    ("cvt.s32.s8", "i4 i4", lambda a: signed(a, 8)),
    ("cvt.sat.u8.s32", "u4 i4", lambda a: min(max(a, 0), 255)),
    (
        "dp4a.s32.u32",
        "i4 i4 u4 i4",
        lambda a, b, c: c + sum(signed(a >> i, 8) * (b >> i & 255) for i in (0, 8, 16, 24)),
    ),
    (
        "{ .reg .b32 r; mad.lo.cc.u32 r, %1, %2, %3; madc.hi.u32 %0, %1, %2, 0; }",
        "u4 u4 u4 u4",
        lambda a, b, c: a * b + c >> 32,
    ),
    (
        "{ .reg .b32 r; sub.cc.u32 r, %1, %2; subc.u32 %0, %3, 0; }",
        "u4 u4 u4 u4",
        lambda a, b, c: c - (a < b),
    ),
]


@pytest.mark.parametrize(("text", "dtypes", "meaning"), INTEGER, ids=[row[0] for row in INTEGER])
def test_integers(run: Run, text: str, dtypes: str, meaning: Callable[..., int | None]) -> None:
    rng = random.Random(0)
    out, *kinds = dtypes.split()

    def draw() -> int:
        edge = 2 ** rng.choice([0, 15, 31, 63]) - rng.randrange(3)
        return rng.choice([rng.getrandbits(64), rng.randrange(70), edge]) % 2**64

    inputs = [np.array([draw() for _ in range(COUNT)], "u8").astype(kind) for kind in kinds]
    if text.startswith(("div", "rem")):
        inputs[1] += inputs[1] == 0  # A quotient by zero is undefined, and storing it is a fault.
    results = execute(run, text, out, *inputs)
    for result, *operands in zip(*(a.tolist() for a in (results, *inputs)), strict=True):
        expected = meaning(*operands)
        assert expected is None or (result - expected) % 256**results.itemsize == 0, operands


def rounded(exact: Fraction, dtype: Any, mode: str) -> float:
    info = ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]
    exponent = abs(exact.numerator).bit_length() - exact.denominator.bit_length()
    exponent -= abs(exact) < Fraction(2) ** exponent
    unit = Fraction(2) ** (max(exponent, int(info.minexp)) - int(info.nmant))
    ways: dict[str, Any] = {"rn": round, "rz": math.trunc, "rm": math.floor, "rp": math.ceil}
    result = ways[mode](exact / unit) * unit
    if abs(result) <= float(info.max):
        return float(result)
    away = mode in ("rn", "rp" if exact > 0 else "rm")
    return (math.inf if away else float(info.max)) * (1 if exact > 0 else -1)


def floats(kind: str, rng: np.random.Generator) -> Any:
    """Any bits at all, values near one, and short ones that make ties."""
    dtype = np.dtype(FLOATS[kind])
    short = (1 + 2.0 ** -rng.integers(1, 30, COUNT)) * 2.0 ** -rng.choice([0, 0, 24, 60], COUNT)
    pools = np.frombuffer(rng.bytes(COUNT * dtype.itemsize), dtype), rng.normal(size=COUNT), short
    with np.errstate(invalid="ignore"):
        values = np.choose(rng.integers(0, 3, COUNT), [pool.astype("f8") for pool in pools])
    return np.where(np.isfinite(values), values, 0).astype(dtype)


MEANINGS: dict[str, Callable[..., Fraction]] = {
    "fma": lambda a, b, c: a * b + c,
    "add": lambda a, b: a + b,
    "mul": lambda a, b: a * b,
    "div": lambda a, b: a / b,
    "cvt": lambda a: a,
}


@pytest.mark.parametrize(
    "opcode",
    [
        *(f"fma.{mode}.{kind}" for mode in ("rn", "rz", "rm", "rp") for kind in ("f32", "f64")),
        *["fma.rn.ftz.f32", "fma.rn.f16", "fma.rn.bf16", "mul.rn.ftz.f32", "mul.rp.f64"],
        *["add.rz.f32", "add.rz.f64", "add.rn.f16", "add.rn.bf16", "div.rz.f32"],
        *["cvt.rn.f16.f64", "cvt.rn.bf16.f64", "cvt.rz.bf16.f32", "cvt.rm.f32.f64"],
    ],
)
def test_rounding(run: Run, opcode: str) -> None:
    name, mode, *rest = opcode.split(".")
    to, meaning = rest[-2 if name == "cvt" else -1], MEANINGS[name]
    rng = np.random.default_rng(0)
    inputs = [floats(rest[-1], rng) for _ in range(meaning.__code__.co_argcount)]
    results = execute(run, opcode, FLOATS[to], *inputs)

    def flushed(x: float) -> float:
        return 0.0 if "ftz" in rest and abs(x) < 2.0**-126 else x

    for result, *row in zip(*(a.astype("f8").tolist() for a in (results, *inputs)), strict=True):
        if name != "div" or row[1]:
            exact = meaning(*(Fraction(flushed(x)) for x in row))
            assert result == flushed(rounded(exact, FLOATS[to], mode)), row


def test_fused_multiply_add_rounds_once(run: Run) -> None:
    a, c = np.array([1 + 2**-12] * 2, "f4"), np.array([2**-80, -(2**-80)], "f4")
    out = execute(run, "fma.rn.ftz.f32", "f4", a, a, c)
    assert out.tolist() == [1 + 2**-11 + 2**-23, 1 + 2**-11]


@pytest.mark.parametrize(
    ("text", "dtypes", "given", "expected"),
    [
        ("cvt.rzi.s32.f32", "i4 f4", [-1.9, 3e9, -3e9, np.nan], [-1, 2**31 - 1, -(2**31), 0]),
        ("cvt.rni.u64.f64", "u8 f8", [2.5, -1, 1e30, 2.0**63], [2, 0, 2**64 - 1, 2**63]),
        ("cvt.rzi.s8.f16", "i4 f2", [-200, -3.5, 200], [-128, -3, 127]),
        ("cvt.rn.f32.s64", "f4 i8", [2**60 + 2**36 + 1, -3], [2**60 + 2**37, -3]),
        ("cvt.sat.f32.f32", "f4 f4", [-1, 0.5, 2, np.nan], [0, 0.5, 1, 0]),
        ("cvt.rn.satfinite.e4m3x2.f32 %0, 0f3F800000, %1;", "u2 f4", [1e9, -2], [0x387E, 0x38C0]),
        ("cvt.rn.f16x2.e5m2x2", "u4 u2", [0x3CC0], [0x3C00C000]),
        ("add.f16x2 %0, %1, %1;", "u4 u4", [0x3C00C000], [0x4000C400]),
        ("max.ftz.f32 %0, %1, 0f00000000;", "f4 f4", [np.nan, 1e-40, 2], [0, 0, 2]),
        ("div.approx.ftz.f32 %0, %1, %1;", "f4 f4", [3, 2e38], [1, 0]),
    ],
)
def test_edges(run: Run, text: str, dtypes: str, given: Any, expected: Any) -> None:
    out, kind = dtypes.split()
    assert execute(run, text, out, np.array(given, kind)).tolist() == expected
