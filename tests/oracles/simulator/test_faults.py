"""Each fault in a kernel, beside the corrected twin that must run clean."""

import pickle
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pytest

from oracles.simulator.faults import Fault, OutOfSteps, Unmodelled
from oracles.simulator.gpu import Function, Gpu, Module

Run = Callable[..., Any]
UNINITIALISED = "uninitialised data reaches an output"
HALF_FILLED = "__shared__ int s[64]; if (t < n / 2) s[t] = x[t]; __syncthreads();"

# `«wrong|right»` marks where the twins differ. There are 64 threads, n is 64 and x[i] is i.
TWINS = [
    ("global read out of bounds", "o[t] = x[«t + 1|t»];"),
    ("global read out of bounds", "o[t] = x[«t - 1|t»];"),
    ("global read out of bounds", "o[t] = x[«(size_t)t << 30|t»];"),
    ("global read out of bounds", "o[t] = (t & 1 ? x : o + «2|0»)[t];"),
    ("global write out of bounds", "if (t «<=|<» n - 1) o[t + 1] = 1;"),
    ("misaligned global read", "int2 v = *(int2*)(x + «1|2»); o[t] = v.x + v.y;"),
    ("null pointer read", "o[t] = (n «==|!=» 64 ? empty : x)[t];"),
    (
        "shared write out of bounds",
        "__shared__ int a[«63|64»], b[64]; a[t] = t; b[t] = t; __syncthreads();"
        "o[t] = a[t / 2] + b[t / 2];",
    ),
    (
        "local read out of bounds",
        "int a[8], b[8]; for (int i = 0; i < 8; i++) a[i] = x[i], b[i] = x[i + 8];"
        "o[t] = a[x[t] % «9|8»] + b[x[t] % 8];",
    ),
    (
        "const read out of bounds",
        "static __constant__ int c[4] = {1, 2, 3, 4}; o[t] = c[t % «5|4»];",
    ),
    (
        UNINITIALISED,  # a load that is widened into an array's padding
        "__shared__ alignas(16) int s[3]; if (t < 3) s[t] = x[t]; __syncthreads(); int4 v;"
        'asm volatile("ld.shared.v4.u32 {%0, %1, %2, %3}, [%4];"'
        ': "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w) : "r"((int)__cvta_generic_to_shared(s)));'
        "o[t] = v.x + v.«w|z»;",
    ),
    (UNINITIALISED, HALF_FILLED + "o[t] = s[«t|t / 2»] + 1;"),
    (UNINITIALISED, HALF_FILLED + "int v = ((volatile int*)s)[t]; o[t] = x[t] < «33|32» ? v : 0;"),
    (UNINITIALISED, HALF_FILLED + "o[t] = s[t] & -(x[t] < «33|32»);"),
    (UNINITIALISED, HALF_FILLED + "o[t] = s[t] * (x[t] / «33|32» ^ 1);"),
    (UNINITIALISED, HALF_FILLED + "if (s[«t|t / 2»] < 5) o[t] = 1;"),
    (
        UNINITIALISED,  # the math library branches on the garbage, which is then thrown away
        HALF_FILLED + "volatile double d = pow(sin((double)s[t]), 2.5); __syncthreads();"
        "if (t < «33|32») o[t] = d;",
    ),
    (
        UNINITIALISED,
        "__shared__ int s[64]; volatile int* w = s + t; *w = *w & ~15 | 5;"
        "o[t] = *w & (n / «2|4» - 1);",
    ),
    (
        UNINITIALISED,
        "int sum «|= 0»;\n#pragma unroll 1\nfor (int i = 0; i < n; i++) sum += x[i]; o[t] = sum;",
    ),
    (UNINITIALISED, "if (t < 16) o[t] = __shfl_down_sync(0xffff, t, 8, «32|16»);"),
    ("uninitialised data decides an address", HALF_FILLED + "o[t] = x[s[«t|t / 2»]];"),
    (
        "shared read-write race",
        "__shared__ int s[64]; s[t] = t; «|__syncthreads();» o[t] = s[63 - t];",
    ),
    (
        "shared read-write race",
        "__shared__ int s[64]; s[t] = t; __syncthreads(); o[t] = s[63 - t];"
        "«|__syncthreads();» s[t] = -1; __syncthreads(); x[t] = s[0];",
    ),
    ("shared read-write race", "__shared__ int s[64]; s[t] = t; «|__syncwarp();» o[t] = s[t ^ 1];"),
    (
        "shared read-write race",
        "__shared__ int s[64]; s[t] = t; __syncwarp(); o[t] = s[t ^ «32|16»];",
    ),
    (
        "shared read-write race",
        "__shared__ int s[64]; s[t] = t; __syncthreads();"
        "if (t % «64|32») s[t] += s[t - 1]; __syncthreads(); o[t] = s[t];",
    ),
    (
        "shared read-write race",
        "__shared__ int s[16]; ((char*)s)[t] = t; «|__syncthreads();» o[t] = s[t / 4];",
    ),
    (
        "shared read-write race",
        "__shared__ volatile int s[8]; if («t < 8|true») s[t % 8] = x[t % 8]; o[t] = s[t % 8];",
    ),
    (
        "shared write-write race",
        "__shared__ int s[8]; s[t / 8] = x[«t|t / 8»]; __syncthreads(); o[t] = s[t % 8];",
    ),
    (
        "divergent barrier",
        "if (blockIdx.x) return;"
        "if (t < «32|n») { o[t] = 1; __syncthreads(); } o[t] += x[t]; __syncthreads(); o[t]++;",
    ),
    ("bad shuffle mask", "o[t] = __shfl_xor_sync(«0xffff|~0u», t, 1);"),
    (
        "bad shuffle mask",
        "if (t < 16) o[t] = __shfl_xor_sync(«~0u|0xffff», t, 1); __syncthreads(); x[t] = t;",
    ),
    (UNINITIALISED, "o[t] = n / (x[t] + «0|1»);"),
    (UNINITIALISED, "long long r = 7ll % (x[t] * 3ll << 32); o[t] = x[t] «< 99|» ? r : 0;"),
    ("uninitialised data decides an address", "o[t] = x[t % (n - «64|0»)];"),
    ("kernel trapped", "if (x[t] == «9|99») __trap();"),
]


def launch(run: Run, body: str, **options: Any) -> Any:
    source = f"KERNEL(int* o, int* x, int* empty, int n) {{\nint t = threadIdx.x;\n{body}\n}}"
    numbers = np.arange(64, dtype=np.int32)
    return run(source, numbers * 0, numbers, numbers[:0], np.int32(64), **options)


@pytest.mark.parametrize(("what", "body"), TWINS, ids=[what for what, _ in TWINS])
def test_fault_and_twin(run: Run, what: str, body: str) -> None:
    wrong, right = (re.sub(r"«(.*?)\|(.*?)»", side, body) for side in (r"\1", r"\2"))
    launch(run, right, grid=(2,))
    with pytest.raises(Fault) as caught:
        launch(run, wrong, grid=(2,))
    assert caught.value.what == what


def test_a_fault_says_where(run: Run) -> None:
    with pytest.raises(Fault) as caught:
        launch(run, "o[t] = x[t + blockIdx.y];", grid=(1, 2))
    fault = pickle.loads(pickle.dumps(caught.value))
    assert (fault.kind, fault.kernel, fault.line) == ("memory", "k", 3)
    assert (fault.block, fault.thread) == ((0, 1, 0), (63, 0, 0))
    assert fault.address == "byte 256 of a 256-byte global allocation"
    assert fault.instruction.startswith("ld.global")
    assert all(part in str(fault) for part in (fault.what, fault.address, fault.instruction))


def test_uninitialised_data_names_the_load_that_it_came_from(run: Run) -> None:
    with pytest.raises(Fault) as caught:
        launch(run, HALF_FILLED + "\nint v = s[63 - t];\no[t] = v * 3;")
    assert (caught.value.thread, caught.value.line) == ((0, 0, 0), 4)
    assert caught.value.address == "byte 252 of a 256-byte shared allocation"


def test_a_division_by_zero_is_named(run: Run) -> None:
    with pytest.raises(Fault, match="division by zero") as caught:
        launch(run, "int q = n / (x[t] - 5);\no[t] = n % q;")
    assert (caught.value.thread, caught.value.line) == ((5, 0, 0), 3)


def test_an_output_that_was_never_written(run: Run) -> None:
    with pytest.raises(Fault, match=r"byte 252 of a 256-byte global .* never written"):
        launch(run, "if (t < 63) o[t] = 1;", blank=True)


def test_threads_that_exit_are_not_waited_for(run: Run) -> None:
    body = "if (t >= 40) return; o[t] = __shfl_xor_sync(~0u, t, 1); __syncthreads(); o[t]++;"
    assert launch(run, body).tolist() == [(t ^ 1) + 1 for t in range(40)] + [0] * 24


@pytest.mark.parametrize(
    ("what", "wrong", "right"),
    [
        ("grid too large", {"grid": (1, 65536)}, {"grid": (65536,), "block": (1,)}),
        ("block too large", {"block": (1, 1, 65)}, {"block": (1, 1, 64)}),
        ("block too large", {"block": (64, 17)}, {"block": (64, 16)}),
        ("empty launch", {"grid": (0,)}, {}),
        ("too much shared memory", {"shared": 49153}, {"shared": 49153, "opt_in": True}),
        (
            "too much shared memory",
            {"shared": 65537, "opt_in": True, "arch": "sm_75"},
            {"shared": 65537, "opt_in": True, "arch": "sm_86"},
        ),
    ],
)
def test_launch_limits(run: Run, what: str, wrong: dict[str, Any], right: dict[str, Any]) -> None:
    launch(run, "", **right)
    with pytest.raises(Fault) as caught:
        launch(run, "", **wrong)
    assert (caught.value.kind, caught.value.what) == ("launch", what)


def test_launch_bounds(run: Run) -> None:
    source = 'extern "C" __global__ void __launch_bounds__(32) k(int* o) {}'
    run(source, np.zeros(1), block=(32,))
    with pytest.raises(Fault, match="launch bounds"):
        run(source, np.zeros(1), block=(33,))


def test_dynamic_shared_memory_has_the_size_of_the_launch(run: Run) -> None:
    body = "extern __shared__ int s[]; s[t] = t; __syncthreads(); o[t] = s[63 - t];"
    assert launch(run, body, shared=256)[0] == 63
    with pytest.raises(Fault, match="shared write out of bounds: byte 252 of a 255-byte"):
        launch(run, body, shared=255)


def test_an_endless_loop_runs_out_of_steps(run: Run) -> None:
    with pytest.raises(OutOfSteps):
        launch(run, "while (((volatile int*)x)[t] >= 0) {}", steps=10**7)


@pytest.mark.parametrize(
    "body", ["o[t] = clock();", 'printf("%d", t);', 'asm volatile("pmevent 1;");']
)
def test_what_is_not_modelled_is_refused_only_if_reached(run: Run, body: str) -> None:
    with pytest.raises(Unmodelled):
        launch(run, body)
    launch(run, f"if (n < 0) {{ {body} }}")


def test_a_copy_may_reach_the_last_byte_and_no_further() -> None:
    gpu = Gpu()
    address = gpu.allocate(5)
    gpu.write(address, b"12345")
    assert gpu.read(address + 4, 1) == b"5"
    with pytest.raises(Fault, match="global read out of bounds: byte 5 of a 5-byte"):
        gpu.read(address, 6)
    with pytest.raises(Fault, match="global write out of bounds: byte -1 of"):
        gpu.write(address - 1, b"1")


def test_a_kernel_may_not_use_freed_memory() -> None:
    ptx = """.entry k(.param .u64 p) {
        .reg .b64 %rd<2>; ld.param.u64 %rd1, [p]; st.global.u32 [%rd1], 7; ret;
    }"""
    gpu, one = Gpu(), (1, 1, 1)
    function, address = Function(Module(ptx), "k"), gpu.allocate(4)
    arguments = [address.to_bytes(8, "little")]
    gpu.launch(function, one, one, 0, arguments)
    assert gpu.read(address, 4) == (7).to_bytes(4, "little")
    gpu.free(address)
    with pytest.raises(Fault, match="use after free"):
        gpu.launch(function, one, one, 0, arguments)
