"""The interpreter judges TVM, so here it is held to values and faults that are written out."""

import textwrap

import numpy as np
import pytest

from fuzz.tvm.loading import speed_up_inspect
from oracles.interpreter import Unmodelled, interpret
from oracles.interpreter.machine import Defined, Machine, NoOverflow
from oracles.simulator.faults import OutOfSteps

# TVM imports PyTorch, which that group's process has loaded anyway.
pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("torch")]

speed_up_inspect()

A = [-7, -2, 3, 8]
KERNEL = """
@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def main(A: T.Buffer((4,), "int32"), B: T.Buffer((4,), "int32")):
{}
"""
FUNCTION = """
@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def double(A: T.Buffer((4,), "int32"), B: T.Buffer((4,), "int32")):
        for i in range(4):
            B[i] = A[i] * 2

    @T.prim_func(s_tir=True)
    def clear_first(A: T.Buffer((4,), "int32")):
        A[0] = 0

    @R.function(private=True)
    def both(a: R.Tensor((4,), "int32")):
        return (R.negative(a), R.abs(a))

    @R.function
    def main(x: R.Tensor((4,), "int32")):
{}
"""
THREADS = 'b = T.launch_thread("blockIdx.x", 1)\nt = T.launch_thread("threadIdx.x", 4)\n'
SHARED = THREADS + 'S = T.alloc_buffer((4,), "int32", scope="shared")\nS[t] = A[t]\n'
BARRIER = 'T.tvm_storage_sync("shared")\n'


def run(body, template=KERNEL, **machine):
    """The last output, and the faults. B starts as -1s."""
    from tvm import script

    from fuzz.tvm.mirror import Mirror

    text = template.format(textwrap.indent(body, " " * 8))
    names = {"I": script.ir, "R": script.relax, "T": script.tirx}
    mod = script.from_source(text, names)
    machine = Machine(Mirror().functions(mod, {}), **{"semantics": Defined()} | machine)
    arrays = [np.array(A, "int32"), np.full(4, -1, "int32")][: 1 + template.startswith(KERNEL)]
    return interpret(machine, "in-place", arrays)[-1], [*machine.faults]


def each(value):
    return f"for i in range(4):\n    B[i] = {value}"


EXPRESSIONS = {
    "A[i] // 3": [-3, -1, 1, 2],
    "A[i] % 3": [2, 1, 0, 2],
    "A[i] // -3": [2, 0, -1, -3],
    "T.truncdiv(A[i], 3)": [-2, 0, 1, 2],
    "T.truncmod(A[i], 3)": [-1, -2, 0, 2],
    "T.Cast('int32', T.popcount(T.Cast('uint32', A[i])))": [30, 31, 2, 1],
    "A[i] >> 1": [-4, -1, 1, 4],
    "(A[i] & 6) ^ ~i": [-1, -8, -1, -4],
    "T.min(T.max(A[i], -3), i)": [-3, -2, 2, 3],
    "T.Cast('int32', T.Cast('uint8', A[i]))": [249, 254, 3, 8],
    "T.Cast('int32', T.Cast('int8', A[i]) * T.int8(20))": [116, -40, 60, -96],
    "T.Cast('int32', T.Cast('float32', A[i]) * T.float32(0.5))": [-3, -1, 1, 4],
    "T.Cast('int32', T.round(T.Cast('float32', A[i]) * T.float32(0.5)))": [-4, -1, 2, 4],
    "T.Cast('int32', T.Cast('float16', A[i] + 2050))": [2043, 2048, 2052, 2058],
    "T.Cast('int32', A[i] > 0 and not A[i] == 8)": [0, 0, 1, 0],
    "T.reinterpret('int32', T.Cast('float32', A[i])) >> 23": [-127, -128, 128, 130],
    "T.if_then_else(i < 3, A[i + 1], 0)": [-2, 3, 8, 0],
}
STATEMENTS = {
    "a loop that starts late": ("for i in range(1, 3):\n    B[i] = i", [-1, 1, 2, -1]),
    "a bound from an outer loop": (
        "for i in range(4):\n    for j in range(i):\n        B[i] = B[i] + A[j]",
        [-1, -8, -10, -7],
    ),
    "a while loop": ("while B[0] < A[3]:\n    B[0] = B[0] + 4", [11, -1, -1, -1]),
    "a loop that reads its last turn": (
        "for i in range(1, 4):\n    B[i] = B[i - 1] * 2",
        [-1, -2, -4, -8],
    ),
    "vectors": ("B[T.Ramp(0, 2, 2)] = A[T.Ramp(2, 1, 2)] + T.Broadcast(1, 2)", [4, -1, 9, -1]),
    "a view": (
        'V = T.decl_buffer((2,), "int32", data=B.data, elem_offset=1)\nV[1] = 5',
        [-1, -1, 5, -1],
    ),
    "a view of another type": (
        'V = T.decl_buffer((16,), "uint8", data=B.data)\nV[4] = T.uint8(0)',
        [-1, -256, -1, -1],
    ),
    "a reduction's first value": (
        'for i, k in T.grid(2, 2):\n    with T.sblock("b"):\n'
        '        vi, vk = T.axis.remap("SR", [i, k])\n'
        "        with T.init():\n            B[vi] = 100\n        B[vi] = B[vi] + A[vi * 2 + vk]",
        [91, 111, -1, -1],
    ),
    "a block's predicate": (
        'for i in range(6):\n    with T.sblock("b"):\n        v = T.axis.spatial(4, i)\n'
        "        T.where(i < 3)\n        B[v] = A[v]",
        [-7, -2, 3, -1],
    ),
    "threads that take different branches": (
        THREADS + "if A[t] < 0:\n    B[t] = 0\nelse:\n    B[t] = t",
        [0, 0, 2, 3],
    ),
    "local memory of each thread": (
        THREADS + 'L = T.alloc_buffer((1,), "int32", scope="local")\nL[0] = t\nB[t] = L[0]',
        [0, 1, 2, 3],
    ),
    "shared memory after a barrier": (SHARED + BARRIER + "B[t] = S[3 - t]", [8, 3, -2, -7]),
    "shared memory of each block": (
        'b = T.launch_thread("blockIdx.x", 4)\nt = T.launch_thread("threadIdx.x", 1)\n'
        'S = T.alloc_buffer((1,), "int32", scope="shared")\nS[0] = b\nB[b] = S[0]',
        [0, 1, 2, 3],
    ),
    "a shuffle": (
        THREADS + "B[t] = T.tvm_warp_shuffle_down(T.uint32(15), A[t], 1, 4, 32)",
        [-2, 3, 8, 8],
    ),
}
FAULTS = {
    "a write past the end": ("for i in range(5):\n    B[i] = 0", "write out of bounds"),
    "a read before the start": (each("A[i - 1]"), "read out of bounds"),
    "the side that Select does not take": (
        each("T.Select(i < 3, A[i + 1], 0)"),
        "read out of bounds",
    ),
    "a branch on unwritten memory": (
        'L = T.alloc_buffer((1,), "int32", scope="local")\nif L[0] > 0:\n    B[0] = 0',
        "uninitialised data decides",
    ),
    "a missing barrier": (SHARED + "B[t] = S[3 - t]", "shared read-write race"),
    "a barrier that some threads miss": (SHARED + "if t < 2:\n    " + BARRIER, "divergent barrier"),
    "two threads with one result": (THREADS + "B[0] = t", "global write-write race"),
}
TENSOR = 'R.Tensor((4,), "int32")'
FUNCTIONS = {
    "operators": ("return R.add(R.abs(x), x)", [0, 0, 6, 16]),
    "a kernel": (f"return R.call_tir(Module.double, (x,), {TENSOR})", [-14, -4, 6, 16]),
    "a call and a tuple": ("p = Module.both(x)\nreturn R.subtract(p[0], p[1])", [0, 0, -6, -16]),
    "a branch": (
        'if R.sum(x) > R.const(2, "int32"):\n    y = x\nelse:\n    y = R.negative(x)\nreturn y',
        [7, 2, -3, -8],
    ),
    "a kernel in place": (
        f"y = R.abs(x)\nreturn R.call_tir_inplace(Module.clear_first, (y,), [0], {TENSOR})",
        [0, 2, 3, 8],
    ),
    "a symbol from match_cast": (
        'n = T.int64()\ny = R.match_cast(x, R.Tensor((n,), "int32"))\nreturn R.shape([n * 2, 1])',
        [8, 1],
    ),
}
SOUND = (
    {text: (each(text), KERNEL, values) for text, values in EXPRESSIONS.items()}
    | {name: (body, KERNEL, values) for name, (body, values) in STATEMENTS.items()}
    | {name: (body, FUNCTION, values) for name, (body, values) in FUNCTIONS.items()}
)
STRICT = {"passed": ["ThreadSync"], "sees_global_races": True}


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_program_has_its_values_and_no_fault(name):
    body, template, values = SOUND[name]
    output, faults = run(body, template, **STRICT)
    assert (output.array.tolist(), output.undefined.any(), faults) == (values, False, [])


@pytest.mark.parametrize("name", FAULTS)
def test_each_fault_is_named(name):
    body, said = FAULTS[name]
    [fault] = run(body, **STRICT)[1]
    assert said in fault


@pytest.mark.parametrize(
    ("jump", "values"),
    [("break", [10, 21, 32, 43]), ("continue", [43] * 4), ("T.thread_return()", [0, 1, 2, 3])],
)
def test_a_thread_that_jumps_leaves_the_others_and_the_outer_loop_running(jump, values):
    body = f"""{THREADS}B[t] = 0
for i in range(2):
    for j in range(4):
        if j == t:
            {jump}
        B[t] = B[t] + 1 + i * 9
B[t] = B[t] + 10
"""
    assert run(body)[0].array.tolist() == values


def test_a_kernel_calls_a_function_with_each_threads_own_arguments():
    twice = """
    @T.prim_func(private=True, s_tir=True)
    def twice(x: T.int32) -> T.int32:
        return x * 2
"""
    output, _ = run(THREADS + "B[t] = Module.twice(A[t]) + t", KERNEL + twice)
    assert output.array.tolist() == [-14, -3, 8, 19]


def test_a_race_on_shared_memory_counts_only_once_barriers_have_been_placed():
    assert run(FAULTS["a missing barrier"][0])[1] == []


@pytest.mark.parametrize(
    ("body", "undefined"),
    [
        ('L = T.alloc_buffer((4,), "int32")\nL[1] = 0\n' + each("L[i] + 1"), [1, 0, 1, 1]),
        (each("1 << A[i]"), [1, 1, 0, 0]),
        (each("A[i] * 500000000"), [1, 0, 0, 1]),
        (each("T.Cast('int32', T.Cast('float32', A[i]) * T.float32(1e9))"), [1, 0, 1, 1]),
    ],
)
def test_only_the_elements_that_c_leaves_undefined_are_marked(body, undefined):
    assert run(body)[0].undefined.tolist() == undefined


@pytest.mark.parametrize(
    ("body", "machine", "error"),
    [
        (each("A[i] * 500000000"), {"semantics": NoOverflow()}, Unmodelled),
        (each("T.call_extern('int32', 'mystery', i)"), {}, Unmodelled),
        ("while B[0] < 0:\n    B[1] = 0", {"steps_left": 100}, OutOfSteps),
    ],
)
def test_it_gives_up_rather_than_guess(body, machine, error):
    with pytest.raises(error):
        run(body, **machine)
