"""What orders memory and what does not: each race beside the corrected twin that must run clean."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pytest

from oracles.simulator.faults import Fault, Unmodelled
from oracles.simulator.gpu import Function, Gpu, Module

Run = Callable[..., Any]
WW, RW, SHARED = "global write-write race", "global read-write race", "shared read-write race"
EARLY = "shared {} before an asynchronous copy ends"
PRELUDE = r"""
#define DO(text, ...) asm volatile("{" text ";}" :: __VA_ARGS__ : "memory")
#define AT(p) "r"((int)__cvta_generic_to_shared(p))
#define COPY(to, from) DO("cp.async.ca.shared.global [%0], [%1], 4", AT(to), "l"(from))
#define COMMIT DO("cp.async.commit_group")
#define WAIT(n) DO("cp.async.wait_group " #n)
#define PHASE(n) DO(".reg .pred p; L: mbarrier.test_wait.parity.shared.b64 p, [%0], " #n \
    "; @!p bra L", AT(&m))
KERNEL(int* o, int* x) {
  __shared__ alignas(16) int s[128]; __shared__ long long m;
  int t = threadIdx.x, b = blockIdx.x, i = b * 64 + t;
"""
MBARRIER = 'if (!t) DO("mbarrier.init.shared.b64 [%0], 32", AT(&m)); __syncthreads();'

# `«wrong|right»` marks where the twins differ. There are two blocks of 64 threads, and x[i] is i.
TWINS = [
    (WW, "o[i / 2] = x[«i|i / 2»];"),
    (WW, "o[t] = x[«i|t»];"),
    (WW, "o[«t|i»] = 0; __syncthreads(); o[«t|i»] += x[t];"),
    (WW, "o[b] = 0; «|__syncthreads();» if (x[t] == 63) o[b] = o[b + 2] + 1;"),
    (WW, "«atomicAdd(o, 0); if (t) o[i] = 1; else *o = 9|atomicAdd(o, t)»;"),
    (RW, "o[i] = t; «|__syncthreads();» x[i] = o[i ^ 32];"),
    (RW, "o[i] = t + 1; __syncthreads(); x[i] = o[i ^ «64|32»];"),
    (RW, "int v = o[i ^ «64|32»]; __syncthreads(); o[i] = v + 1;"),
    (RW, "((char*)o)[i] = t; «|__syncthreads();» x[i] = o[i / 4];"),
    (RW, "o[i] = t; «|__syncwarp();» x[i] = o[i ^ 1];"),
    (RW, "if (!t) o[b] = 5; «|__syncthreads();» atomicAdd(o + b, 1);"),
    # Fields of one word, as sub-byte types are stored.
    (WW, "int* w = o + i % 16, v = 1 << i / 16; «*w = *w ^ v|atomicXor(w, v)»;"),
    (
        RW,  # the last block to finish reads what all have written
        "o[i] = t; «|__threadfence();» __syncthreads(); if (!t) s[0] = atomicAdd(x, 1);"
        "__syncthreads(); if (s[0] == 1 && t) x[t] = o[t] + o[64 + t];",
    ),
    (SHARED, "s[t] = t; «x[i] = __shfl_xor_sync(~0u, t, 1)|__syncwarp()»; o[i] = s[t ^ 1];"),
    (SHARED, "s[t] = t; «x[i] = __ballot_sync(~0u, t)|__syncwarp()»; o[i] = s[t ^ 1];"),
    (SHARED, "s[t] = t; __syncwarp(0xffffu << (t & 16)); o[i] = s[t ^ «16|8»];"),
    (SHARED, "s[t] = t; if (t % 32 < 16) __syncwarp(0xffff); o[i] = s[t & 16 ? t : t ^ «16|1»];"),
    (
        SHARED,  # order passes from lane to lane, but only forwards in time
        "s[t] = t; __syncwarp(3u << (t & 30)); __syncwarp(5u << (t & 29)); o[i] = s[t ^ «4|3»];",
    ),
    (SHARED, "«__syncwarp();|» s[t] = t; «|__syncwarp();» o[i] = s[t ^ 1]; __syncwarp();"),
    (SHARED, 's[t] = t; DO("bar.sync %0, 32", "r"(1 + t / 32)); o[i] = s[t ^ «32|1»];'),
    (
        SHARED,
        'if (t < 32) { DO("bar.sync «2, 32|1, 64»"); o[i] = s[t]; }'
        'else { s[t - 32] = t; DO("bar.arrive 1, 64"); }',
    ),
    (
        SHARED,
        MBARRIER + "if (t < 32) { «|PHASE(0);» o[i] = s[t]; }"
        'else { s[t - 32] = t; DO("mbarrier.arrive.shared.b64 _, [%0]", AT(&m)); }',
    ),
    (EARLY.format("read"), "COPY(s + t, x + t); COMMIT; «__syncthreads()|WAIT(0)»; o[i] = s[t];"),
    (EARLY.format("read"), "COPY(s + t, x + t); «|COMMIT;» WAIT(0); o[i] = s[t];"),
    (
        EARLY.format("read"),
        "COPY(s + t, x); COMMIT; COPY(s + 64 + t, x); COMMIT; WAIT(1); o[i] = s[t + «64|0»];",
    ),
    (
        EARLY.format("read"),
        "COPY(s + t, x); COMMIT; if (t < «63|64») WAIT(0); __syncthreads(); o[i] = s[63 - t];",
    ),
    (EARLY.format("write"), 'COPY(s + t, x); «|DO("cp.async.wait_all");» s[t] = 7; COMMIT;'),
    (
        SHARED,
        "COPY(s + t, x + t); COMMIT; «__syncthreads(); WAIT(0)|WAIT(0); __syncthreads()»;"
        "o[i] = s[63 - t];",
    ),
    (
        SHARED,
        "s[t] = t; __syncthreads(); o[i] = s[63 - t]; «|__syncthreads();» COPY(s + t, x + 99);",
    ),
    (
        SHARED,
        MBARRIER + "if (t < 32) { «|PHASE(0);» o[i] = s[t]; } else {"
        "COPY(s + t - 32, x + t);"
        'DO("cp.async.mbarrier.arrive.noinc.shared.b64 [%0]", AT(&m)); }',
    ),
]


def launch(run: Run, body: str, blocks: int = 2) -> Any:
    numbers = np.arange(128, dtype=np.int32)
    return run(PRELUDE + body + "}", numbers * 0, numbers, grid=(blocks,))


@pytest.mark.parametrize(("what", "body"), TWINS, ids=[what for what, _ in TWINS])
def test_race_and_twin(run: Run, what: str, body: str) -> None:
    wrong, right = (re.sub(r"«(.*?)\|(.*?)»", side, body) for side in (r"\1", r"\2"))
    launch(run, right)
    with pytest.raises(Fault) as caught:
        launch(run, wrong)
    assert (caught.value.kind, caught.value.what) == ("race", what)


def test_a_race_between_distant_blocks_names_both(run: Run) -> None:
    with pytest.raises(Fault) as caught:
        launch(run, "if (b % 999 == 0 && t == 3) o[1] = b;", blocks=1000)
    assert (caught.value.block, caught.value.thread) == ((999, 0, 0), (3, 0, 0))
    assert caught.value.address == "byte 4 of a 512-byte global allocation"
    assert "thread (3, 0, 0) of block (0, 0, 0)" in caught.value.detail


def test_launches_are_ordered_but_arguments_that_overlap_can_race() -> None:
    ptx = """.entry k(.param .u64 to, .param .u64 from) {
        .reg .b64 %rd<4>; .reg .b32 %r<3>;
        ld.param.u64 %rd1, [to]; ld.param.u64 %rd2, [from]; mul.wide.u32 %rd3, %ctaid.x, 4;
        add.s64 %rd1, %rd1, %rd3; sub.s64 %rd2, %rd2, %rd3;
        ld.global.nc.u32 %r1, [%rd2+4]; st.global.u32 [%rd1], %r1; ret;
    }"""
    gpu, function = Gpu(), Function(Module(ptx), "k")
    a, b = gpu.allocate(8), gpu.allocate(8)
    gpu.write(a, b"left2nd ")

    def reverse(*addresses: int) -> None:
        gpu.launch(function, (2, 1, 1), (1, 1, 1), 0, [n.to_bytes(8, "little") for n in addresses])

    reverse(b, a)
    reverse(a, b)
    assert (gpu.read(a, 8), gpu.read(b, 8)) == (b"left2nd ", b"2nd left")
    with pytest.raises(Fault, match=RW):
        reverse(a, a)


def test_a_barrier_that_never_opens_ends_the_case(run: Run) -> None:
    with pytest.raises(Unmodelled, match="no other warp"):
        launch(run, 'DO("bar.sync 1, 96");')
