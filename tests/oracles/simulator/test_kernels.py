"""Whole kernels against numpy."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pytest

from oracles.simulator.faults import Fault

Run = Callable[..., Any]
T = np.arange(64)


def collatz(n: int) -> int:
    return 0 if n == 1 else 1 + collatz(3 * n + 1 if n % 2 else n // 2)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (
            "for (int n = t + 1; n != 1; n = n % 2 ? 3 * n + 1 : n / 2) o[t]++;"
            "o[t] += __popc(__activemask());",
            [collatz(t + 1) + 32 for t in range(64)],
        ),
        (
            "int v = t; for (int d = 16; d; d /= 2) v += __shfl_xor_sync(~0u, v, d); o[t] = v;",
            T.reshape(2, 32).sum(1).repeat(32),
        ),
        ("o[t] = __shfl_down_sync(~0u, t, 3, 8);", np.where(T % 8 < 5, T + 3, T)),
        ("o[t] = __shfl_up_sync(~0u, t, 3, 16);", np.where(T % 16 >= 3, T - 3, T)),
        ("o[t] = __shfl_sync(~0u, t, 9, 8);", T // 8 * 8 + 1),
        ("o[t] = __ballot_sync(~0u, t < 3) + 8 * __all_sync(~0u, t > 3);", 7 + T // 32),
        ("if (t % 2) o[t] = __activemask() >> 1;", T % 2 * 0x55555555),
        ("atomicAdd(o + t % 4, t);", np.bincount(T % 4, T, 64)),
        (
            "__shared__ int s; if (!t) s = 0; __syncthreads(); atomicMax(&s, t);"
            "__syncthreads(); o[t] = s;",
            [63] * 64,
        ),
        (
            "int old = *o, seen; do { seen = old; old = atomicCAS(o, seen, seen + 2); }"
            "while (old != seen);",
            128 * (T == 0),
        ),
        (
            "__shared__ int s[64]; int a[64]; for (int i = 0; i < 64; i++) a[i] = 2 * i;"
            "s[t] = -t; o[t] = 7; o[t] = at(t % 3 ? t % 3 == 1 ? s : a : o, t) + at(a, 1);",
            np.choose(T % 3, [7, -T, 2 * T]) + 2,
        ),
        ("o[t] = table[t % 4] + primes[t % 3];", np.array([5, -6, 7, 0])[T % 4] + 2 + T % 3),
        (
            'for (int i = 0; i < 2; i++) asm("{ .reg .pred p; .reg .b32 r; mov.b32 r, 1;'
            'setp.lt.s32 p, %1, 9; @p bra DONE; @!p mov.b32 r, 5; DONE: add.s32 %0, %0, r; }"'
            ': "+r"(o[t]) : "r"(t));',
            np.where(T < 9, 2, 10),
        ),
    ],
)
def test_control_flow_and_memory(run: Run, body: str, expected: Any) -> None:
    source = f"""
    __constant__ int table[4] = {{5, -6, 7}};
    __device__ short primes[3] = {{2, 3, 4}};
    __device__ __noinline__ int at(const int* p, int i) {{ return p[i]; }}
    KERNEL(int* o) {{ int t = threadIdx.x; {body} }}"""
    np.testing.assert_array_equal(run(source, np.zeros(64, np.int32)), expected)


def test_many_blocks_of_odd_shape_with_barriers_in_uneven_loops(run: Run) -> None:
    source = """KERNEL(int* o) {
      __shared__ int s[35];
      int t = threadIdx.y * 7 + threadIdx.x, b = blockIdx.z * 100 + blockIdx.x, v = b * 35 + t;
      for (int i = 0; i < b % 4; i++) {
        s[t] = v; __syncthreads(); v = s[(t + 1) % 35]; __syncthreads();
      }
      o[b * 35 + t] = v;
    }"""
    rows = np.arange(300 * 35, dtype=np.int32).reshape(300, 35)
    out = run(source, rows, grid=(100, 1, 3), block=(7, 5), blank=True)
    np.testing.assert_array_equal(out, [np.roll(row, -(b % 4)) for b, row in enumerate(rows)])


@pytest.mark.parametrize(
    ("call", "reference", "scale"),
    [
        ("exp(v)", np.exp, 700),
        ("log(fabs(v))", lambda v: np.log(abs(v)), 1e-310),
        ("sin(v)", np.sin, 1e22),
        ("tanh(v)", np.tanh, 4),
        ("erf(v)", np.vectorize(math.erf), 3),
        ("pow(fabs(v), v)", lambda v: abs(v) ** v, 50),
        ("fmod(v, 0.3)", lambda v: np.fmod(v, 0.3), 1e9),
        ("round(v) + sqrt(fabs(v))", lambda v: np.round(v) + np.sqrt(abs(v)), 9),
    ],
)
def test_double_precision_library(run: Run, call: str, reference: Any, scale: float) -> None:
    x = np.random.default_rng(0).uniform(-1, 1, 64) * scale
    out = run(f"KERNEL(double* o) {{ double v = o[threadIdx.x]; o[threadIdx.x] = {call}; }}", x)
    np.testing.assert_allclose(out, reference(x), rtol=1e-15)


WMMA = """#include <mma.h>
using namespace nvcuda::wmma;
KERNEL({out}* o, {item}* a, {item}* b, int rows) {{
  __shared__ __align__(32) {item} sa[256];
  __shared__ __align__(32) {out} so[256];
  for (int i = threadIdx.x; i < rows * 16; i += 32) sa[i] = a[i];
  __syncthreads();
  fragment<matrix_a, 16, 16, 16, {item}, row_major> fa;
  fragment<matrix_b, 16, 16, 16, {item}, col_major> fb;
  fragment<accumulator, 16, 16, 16, {out}> c;
  fill_fragment(c, 1);
  load_matrix_sync(fa, sa, 16);
  load_matrix_sync(fb, b, 32);
  mma_sync(c, fa, fb, c);
  for (int i = 0; i < c.num_elements; i++) c.x[i] += c.x[i];
  store_matrix_sync(so, c, 16, mem_row_major);
  __syncthreads();
  for (int i = threadIdx.x; i < 9 * 16; i += 32) o[i] = so[i];
}}"""


@pytest.mark.parametrize(
    ("item", "out", "dtypes"),
    [("half", "half", "f2 f2"), ("half", "float", "f2 f4"), ("signed char", "int", "i1 i4")],
)
def test_tensor_cores(run: Run, item: str, out: str, dtypes: str) -> None:
    narrow, wide = dtypes.split()
    rng = np.random.default_rng(0)
    a, b = rng.integers(-4, 5, (9, 16)), rng.integers(-4, 5, (16, 32))
    arguments = WMMA.format(item=item, out=out), a.astype(wide), a.astype(narrow), b.astype(narrow)
    # Rows 9 to 15 are garbage that never leaves shared memory.
    result = run(*arguments, np.int32(9), block=(32,))
    np.testing.assert_array_equal(result, 2 * (a @ b[:, :16].T + 1))
    with pytest.raises(Fault, match="uninitialised"):
        run(*arguments, np.int32(8), block=(32,))
