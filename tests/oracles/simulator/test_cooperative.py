"""Instructions that threads execute together, against numpy and, under `-m gpu`, against a card.

The numbers are small and whole, so that every order of summing gives the same bits.
"""

import itertools
import re
from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np
import pytest

from oracles.simulator.faults import Fault

Run = Callable[..., Any]
T = np.arange(64)
LANE = np.arange(32)[:, None]
G, Q = LANE >> 2, LANE % 4  # the PTX ISA's groupID and threadID_in_group
LOW_HIGH = Q + LANE // 16 * 4
DTYPES = {
    "f16": "f2",
    "f32": "f4",
    "tf32": "f4",
    "f64": "f8",
    "s8": "i1",
    "u8": "u1",
    "s32": "i4",
    "bf16": ml_dtypes.bfloat16,
    "e4m3": ml_dtypes.float8_e4m3fn,
    "e5m2": ml_dtypes.float8_e5m2,
}
RANGES = {"b1": (0, 2), "u4": (0, 16), "s4": (-8, 8), "u8": (0, 256), "s8": (-128, 128)}

# As the ISA gives them: the row and column of element i of A, and the row of element i of B.
LAYOUTS: dict[str, tuple[Any, Any]] = {
    "m16n8k8 f16 bf16": (lambda i: (G + 8 * (i >= 2), Q * 2 + (i & 1)), lambda i: Q * 2 + i),
    "m16n8k16 f16 bf16": (
        lambda i: (G + 8 * (i % 4 >= 2), Q * 2 + (i & 1) + 8 * (i >= 4)),
        lambda i: Q * 2 + (i & 1) + 8 * (i >= 2),
    ),
    "m8n8k4 f64": (lambda i: (G, Q + i), lambda i: Q + i),
    "m16n8k4 tf32 f64": (lambda i: (G + 8 * i, Q), lambda i: Q + i),
    "m16n8k8 tf32 f64": (lambda i: (G + 8 * (i % 2), Q + 4 * (i >= 2)), lambda i: Q + 4 * i),
    "m16n8k16 f64": (lambda i: (G + 8 * (i % 2), i * 2 - 2 * (i % 2) + Q), lambda i: Q + 4 * i),
    "m8n8k16 s8": (lambda i: (G, Q * 4 + i), lambda i: Q * 4 + i),
    "m16n8k16 s8 u8": (lambda i: (G + 8 * (i >= 4), Q * 4 + (i & 3)), lambda i: Q * 4 + i),
    "m16n8k32 s8 u8 e4m3 e5m2": (
        lambda i: (G + 8 * (i % 8 >= 4), Q * 4 + (i & 3) + 16 * (i >= 8)),
        lambda i: Q * 4 + (i & 3) + 16 * (i >= 4),
    ),
    "m8n8k32 s4": (lambda i: (G, Q * 8 + i), lambda i: Q * 8 + i),
    "m16n8k32 u4": (lambda i: (G + 8 * (i >= 8), Q * 8 + (i & 7)), lambda i: Q * 8 + i),
    "m16n8k64 s4 u4": (
        lambda i: (G + 8 * (i % 16 >= 8), Q * 8 + (i & 7) + 32 * (i >= 16)),
        lambda i: Q * 8 + (i & 7) + 32 * (i >= 8),
    ),
    "m8n8k128 b1": (lambda i: (G, Q * 32 + i), lambda i: Q * 32 + i),
    "m16n8k128 b1": (lambda i: (G + 8 * (i >= 32), Q * 32 + (i & 31)), lambda i: Q * 32 + i),
    "m16n8k256 b1": (
        lambda i: (G + 8 * (i % 64 >= 32), Q * 32 + (i & 31) + 128 * (i >= 64)),
        lambda i: Q * 32 + (i & 31) + 128 * (i >= 32),
    ),
}


def draw(kind: str, *shape: int) -> Any:
    return np.random.default_rng(shape).integers(*RANGES.get(kind, (-4, 5)), shape)


def pack(values: Any, kind: str) -> Any:
    if kind in DTYPES:
        return np.ascontiguousarray(values).astype(DTYPES[kind])
    bits = values[..., None] >> np.arange(int(kind[1])) & 1
    return np.packbits(bits.reshape(*values.shape[:-1], -1), -1, bitorder="little")


def multiply(run: Run, opcode: str, *fragments: Any, tail: str = "", arch: str = "sm_80") -> Any:
    """Each fragment has a row for each of 64 threads. The first is the result's."""
    word, size, letter = ("double", 8, "d") if "f64" in opcode else ("int", 4, "r")
    counts, number = [each.nbytes // 64 // size for each in fragments], itertools.count()
    groups = [",".join(f"%{next(number)}" for _ in range(count)) for count in counts]
    text = ",".join([*(f"{{{group}}}" for group in groups[:4]), *groups[4:]])
    result, *sources = (
        ",".join(f'"{"=" * (not n)}{letter}"(p{n}[threadIdx.x * {c} + {i}])' for i in range(c))
        for n, c in enumerate(counts)
    )
    source = f"""KERNEL({",".join(f"{word}* p{n}" for n in range(len(counts)))}) {{
      asm("{opcode} {text}{tail};" : {result} : {",".join(sources)}); }}"""
    return run(source, *fragments, block=(64,), arch=arch)


def accumulator(matrices: Any) -> Any:
    i = np.arange(matrices[0].size // 32)
    return matrices[:, G + 8 * (i >= 2), Q * 2 + (i & 1)]


@pytest.mark.parametrize(
    ("row", "kind"), [(row, kind) for row in LAYOUTS for kind in row.split()[1:]]
)
def test_mma(run_anywhere: Run, row: str, kind: str) -> None:
    shape, (a_at, b_row) = row.split()[0], LAYOUTS[row]
    m, n, k = map(int, re.findall(r"\d+", shape))
    total = "s32" if kind in RANGES else kind if kind in ("f16", "f64") else "f32"
    a, b, c = draw(kind, 2, m, k), draw(kind, 2, k, n), draw(total, 2, m, n)
    logic = (".xor.popc" if m == 8 else ".and.popc") * (kind == "b1")
    expected = c + ((a[..., None] ^ b[:, None]).sum(2) if "xor" in logic else a @ b)
    out = multiply(
        run_anywhere,
        f"mma.sync.aligned.{shape}.row.col.{total}.{kind}.{kind}.{total}{logic}",
        *(pack(accumulator(0 * c), total), pack(a[:, *a_at(np.arange(m * k // 32))], kind)),
        *(pack(b[:, b_row(np.arange(k * n // 32)), G], kind), pack(accumulator(c), total)),
        arch={"f64": "sm_90", "e4m3": "sm_89", "e5m2": "sm_89"}.get(kind, "sm_80"),
    )
    np.testing.assert_array_equal(out, accumulator(expected))


@pytest.mark.parametrize(("orders", "total"), [("row.col", "f32"), ("col.row", "f16")])
def test_mma_of_four_small_products(run_anywhere: Run, orders: str, total: str) -> None:
    a, b, c = draw("f16", 2, 4, 8, 4), draw("f16", 2, 4, 4, 8), draw(total, 2, 4, 8, 8)
    which, i, j, high = G % 4, np.arange(4), np.arange(8), LANE // 16 * 4
    if orders == "row.col":
        a_at, b_at = (LOW_HIGH, i), (i, LOW_HIGH)
        c_at = (LANE & 1) + (j & 2) + high, (j & 4) + (LANE & 2) + (j & 1)
    else:
        a_at, b_at, c_at = (i + high, Q), (Q, i + high), (LOW_HIGH, j)
    out = multiply(
        run_anywhere,
        f"mma.sync.aligned.m8n8k4.{orders}.{total}.f16.f16.{total}",
        *(pack(0 * c[:, which, *c_at], total), pack(a[:, which, *a_at], "f16")),
        *(pack(b[:, which, *b_at], "f16"), pack(c[:, which, *c_at], total)),
    )
    np.testing.assert_array_equal(out, (a @ b + c)[:, which, *c_at])


@pytest.mark.parametrize(("k", "selector"), [(16, 3), (32, 1)])
def test_sparse_mma(run_anywhere: Run, k: int, selector: int) -> None:
    a, b, c = draw("f16", 2, 16, k // 2), draw("f16", 2, k, 8), draw("f32", 2, 16, 8)
    pairs = np.array(list(itertools.combinations(range(4), 2)))
    picks = pairs[draw("u8", 2, 16, k // 4) % 6].reshape(a.shape)
    dense = np.zeros((2, 16, k), int)
    np.put_along_axis(dense, np.arange(k // 2) // 2 * 4 + picks, a, 2)
    i, j, field = np.arange(k // 4), np.arange(16), LAYOUTS[f"m16n8k{k // 2} f16 bf16"][0]
    words = (picks[:, G + 8 * (j >= 8), j % 8 + Q % (k // 16) * 8] << 2 * j).sum(2)
    words[:, Q.ravel() // (k // 16) != selector] = 0x44444444
    out = multiply(
        run_anywhere,
        f"mma.sp.sync.aligned.m16n8k{k}.row.col.f32.f16.f16.f32",
        *(pack(accumulator(0 * c), "f32"), pack(a[:, *field(i)], "f16")),
        *(pack(b[:, Q * 2 + (i & 1) + i // 2 * 8, G], "f16"), pack(accumulator(c), "f32")),
        words.astype(np.uint32),
        tail=f", {selector}",
    )
    np.testing.assert_array_equal(out, accumulator(dense @ b + c))


@pytest.mark.parametrize(("flag", "expected"), [("", -(2**31) + 15), (".satfinite", 2**31 - 1)])
def test_integer_mma_wraps_or_saturates(run_anywhere: Run, flag: str, expected: int) -> None:
    ones, c = np.ones((64, 4), np.int8), np.full((64, 2), 2**31 - 1, np.int32)
    opcode = f"mma.sync.aligned.m8n8k16.row.col{flag}.s32.s8.u8.s32"
    assert (multiply(run_anywhere, opcode, c, ones, ones, c) == expected).all()


# Each lane points at its own row of eight halves, in a shuffled order.
MATRICES = """KERNEL(int* o, int* x) {{
  __shared__ int4 s[64];
  int t = threadIdx.x, r[4] = {{}}, row = __cvta_generic_to_shared(s + (t ^ 13)) + {skew};
  if (t != {gap}) s[t] = ((int4*)x)[t];
  __syncthreads();
  {body}
}}"""
HALVES = np.arange(512, dtype=np.uint16).reshape(64, 8)


def load_matrices(run: Run, count: int, trans: str, skew: int = 0, gap: int = 64) -> Any:
    registers = ",".join(f"%{i}" for i in range(count))
    body = f"""asm volatile("ldmatrix.sync.aligned.m8n8.x{count}{trans}.shared.b16 {{{registers}}},"
      "[%4];" : "+r"(r[0]), "+r"(r[1]), "+r"(r[2]), "+r"(r[3]) : "r"(row) : "memory");
      for (int i = 0; i < {count}; i++) o[t * {count} + i] = r[i];"""
    source = MATRICES.format(body=body, skew=skew, gap=gap)
    return run(source, np.zeros((2, 32, count, 2), np.uint16), HALVES, block=(64,))


@pytest.mark.parametrize(("count", "trans"), [(1, ""), (2, ".trans"), (4, ""), (4, ".trans")])
def test_ldmatrix(run_anywhere: Run, count: int, trans: str) -> None:
    matrices = HALVES[T ^ 13].reshape(2, 4, 8, 8)[:, :count]
    matrices = matrices.swapaxes(2, 3) if trans else matrices
    expected = matrices.reshape(2, count, 32, 2).swapaxes(1, 2)
    np.testing.assert_array_equal(load_matrices(run_anywhere, count, trans), expected)


def test_ldmatrix_is_checked(run: Run) -> None:
    load_matrices(run, 1, "", gap=8 ^ 13)
    with pytest.raises(Fault, match="uninitialised"):
        load_matrices(run, 1, "", gap=7 ^ 13)
    with pytest.raises(Fault, match="misaligned tensor-core"):
        load_matrices(run, 1, "", skew=8)
    with pytest.raises(Fault, match="shared read out of bounds"):
        load_matrices(run, 4, "", skew=16)


@pytest.mark.parametrize("trans", ["", ".trans"])
def test_stmatrix(run_anywhere: Run, trans: str) -> None:
    body = f"""asm volatile("stmatrix.sync.aligned.m8n8.x2{trans}.shared.b16 [%0], {{%1, %2}};"
      :: "r"(row), "r"(x[t]), "r"(x[t + 64]) : "memory");
      __syncthreads(); ((int4*)o)[t] = s[t ^ 13];"""
    source = MATRICES.format(body=body, skew=0, gap=64)
    matrices = HALVES[:32].reshape(2, 2, 8, 8).swapaxes(0, 1)
    expected = HALVES[T ^ 13].reshape(2, 4, 8, 8)
    expected[:, :2] = matrices.swapaxes(2, 3) if trans else matrices
    out = run_anywhere(source, 0 * expected, HALVES, block=(64,), arch="sm_90")
    np.testing.assert_array_equal(out, expected)


@pytest.mark.parametrize(
    ("cache", "size", "extra", "counts"),
    [
        ("ca", 4, "", 4),
        ("ca", 8, ", %2", T % 9),
        ("cg", 16, ", %2", T % 17),
        ("cg", 16, ", p", 16 * (T % 17 != 0)),
    ],
)
def test_cp_async(run_anywhere: Run, cache: str, size: int, extra: str, counts: Any) -> None:
    body = f"""asm volatile("{{ .reg .pred p; setp.eq.s32 p, %2, 0;"
      "cp.async.{cache}.shared.global.L2::128B [%0], [%1], {size}{extra}; cp.async.wait_all; }}"
      :: "r"(row), "l"(x + 4 * t), "r"(t % {size + 1}) : "memory");
      __syncthreads(); ((int4*)o)[t] = s[t ^ 13];"""
    data, byte = draw("u8", 64, 16).astype(np.uint8), np.arange(16)
    expected = np.where(byte < size, data * (byte < np.reshape(counts, (-1, 1))), data[T ^ 13])
    out = run_anywhere(MATRICES.format(body=body, skew=0, gap=64), 0 * data, data, block=(64,))
    np.testing.assert_array_equal(out, expected)


WMMA = """#include <mma.h>
using namespace nvcuda::wmma;
KERNEL({out}* o, {word}* a, {word}* b) {{
  fragment<matrix_a, {m}, {n}, {k}, {item}, {order}_major> fa;
  fragment<matrix_b, {m}, {n}, {k}, {item}, col_major> fb;
  fragment<accumulator, {m}, {n}, {k}, {out}> c;
  fill_fragment(c, 0);
  load_matrix_sync(fa, a + {skew}, {stride});
  load_matrix_sync(fb, b, {k});
  mma_sync(c, fa, fb, c);
  store_matrix_sync(o, c, {m}, mem_col_major);
}}"""


@pytest.mark.parametrize(
    ("kind", "total", "item", "word", "out", "m", "n", "k", "order"),
    [
        ("s4", "s32", "experimental::precision::s4", "int", "int", 8, 8, 32, "row"),
        ("f64", "f64", "double", "double", "double", 8, 8, 4, "col"),
        ("tf32", "f32", "precision::tf32", "float", "float", 16, 16, 8, "row"),
    ],
)
def test_wmma(run_anywhere: Run, kind, total, item, word, out, m, n, k, order) -> None:
    a, b = draw(kind, m, k), draw(kind, k, n)
    names = {"item": item, "word": word, "out": out, "order": order, "m": m, "n": n, "k": k}
    source = WMMA.format(**names, skew=0, stride=k if order == "row" else m)
    arrays = pack(0 * (a @ b).T, total), pack(a if order == "row" else a.T, kind), pack(b.T, kind)
    np.testing.assert_array_equal(run_anywhere(source, *arrays, block=(32,)), (a @ b).T)


def test_wmma_alignment(run: Run) -> None:
    source = """KERNEL(int* o, int skew, int stride) {
      asm volatile("{ .reg .b32 r<8>; wmma.load.a.sync.aligned.row.m16n16k16.f16"
        "{r0, r1, r2, r3, r4, r5, r6, r7}, [%0], %1; }" :: "l"((char*)o + skew), "r"(stride)); }"""

    def load(skew: int, stride: int) -> None:
        run(source, np.zeros(256, np.int32), np.int32(skew), np.int32(stride))

    load(32, 24)
    with pytest.raises(Fault, match=r"misaligned .* pointer is not a multiple of 32"):
        load(16, 16)
    with pytest.raises(Fault, match=r"misaligned .* stride is not a multiple of 16"):
        load(0, 20)


X = draw("s8", 64).astype(np.int32)
EIGHTS = X.reshape(8, 8)


def asm(text: str) -> str:
    return f'asm volatile("{{ .reg .pred p; {text}; }}" : "+r"(o[t]) : "r"(x[t]), "r"(t));'


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("o[t] = __reduce_add_sync(0xffu << (t & 24), x[t]);", EIGHTS.sum(1).repeat(8)),
        ("o[t] = __reduce_min_sync(0xffu << (t & 24), x[t]);", EIGHTS.min(1).repeat(8)),
        ("o[t] = __reduce_and_sync(~0u, 0xf00u + t);", 0xF00 + (T & 32)),
        ("o[t] = __match_any_sync(~0u, t % 32 / 8) >> 1;", 0xFF << (T & 24) >> 1),
        ("int p; o[t] = __match_all_sync(~0u, t > 3, &p) + 3 * p;", 2 * (T >= 32)),
        (
            asm("elect.sync _|p, -1; selp.s32 %0, 1, 0, p")
            + "o[t] = __popc(__ballot_sync(~0u, o[t]));",
            1,
        ),
        (
            "o[t] = __syncthreads_count(t < 40) + 100 * !!__syncthreads_or(t == 50)"
            "+ 200 * !!__syncthreads_and(t);",
            140,
        ),
        (
            asm("movmatrix.sync.aligned.m8n8.trans.b16 %0, %1"),
            X.view(np.int16).reshape(2, 8, 8).swapaxes(1, 2).ravel().view(np.int32),
        ),
        (asm("mov.u32 %0, %%lanemask_lt") + "__nanosleep(t);", (1 << T % 32) - 1),
        (asm("bmsk.clamp.b32 %0, 4, %2"), ((1 << np.minimum(T, 28)) - 1 << 4).astype(np.int32)),
        (asm("szext.wrap.s32 %0, %1, 36"), (X & 15 ^ 8) - 8),
        (asm("slct.s32.s32 %0, %2, 7, %1; cnot.b32 %0, %0"), (T == 0) & (X >= 0)),
        (asm("mad24.hi.s32 %0, %1, 0x30000, %2"), 3 * X + T),
        (
            # One warp hands another three values in turn, through a buffer of one.
            "__shared__ int s[32]; for (int i = 0; i < 3; i++) if (t < 32) {"
            'asm volatile("bar.sync 1, 64;" ::: "memory"); o[t] += s[31 - t];'
            'asm volatile("bar.arrive 2, 64;" ::: "memory"); } else { s[t - 32] = x[t] << i;'
            'asm volatile("bar.arrive 1, 64; bar.sync 2, 64;" ::: "memory"); }',
            7 * X[::-1] * (T < 32),
        ),
    ],
)
def test_other_instructions(run_anywhere: Run, body: str, expected: Any) -> None:
    source = f"KERNEL(int* o, int* x) {{ int t = threadIdx.x; {body} }}"
    out = run_anywhere(source, 0 * X, X, block=(64,), arch="sm_90" if "elect" in body else "sm_80")
    np.testing.assert_array_equal(out, expected)
