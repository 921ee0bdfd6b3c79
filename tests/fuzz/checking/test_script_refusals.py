"""TVM's own refusals, wherever it raises them."""

import textwrap

import pytest

from tests.fuzz.checking.texts import GRAPH
from tests.support import STOCK, chain, patched, tensor

HEAD = """
@T.prim_func(s_tir=True)
def main(x: T.Buffer((32, 4), "float32"), y: T.Buffer((32, 4), "float32"), n: T.int32):
    for t in T.thread_binding(32, thread="threadIdx.x"):
"""
PIPELINE = {"software_pipeline_stage": [0, 1], "software_pipeline_order": [0, 0]}


def kernel(body):
    return HEAD + textwrap.indent(body, " " * 8)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            kernel("for c in T.unroll(4):\n    if c == n:\n        break\n    y[t, c] = 1"),
            "is invalid",
        ),
        (
            kernel("for c in T.vectorized(4):\n    while y[t, c] < 0:\n        y[t, c] = 1"),
            "not supported",
        ),
        (kernel("for c in T.unroll(n):\n    y[t, 0] = x[t, 0]"), "Cannot unroll"),
        (
            kernel(
                f"for c in T.serial(4, annotations={PIPELINE}):\n    y[t, c] = 1\n    x[t, c] = 1"
            ),
            "same order",
        ),
        (kernel("s = T.alloc_buffer((32,), 'float32')\ns[t] = 1\ny[t, 0] = s[t]"), "global memory"),
        (kernel("y[t, 0] = x[t, 0] << 2"), "Expected integer"),
        (f"{GRAPH}relax.transform.Gradient('main')(Module)", "only support one dataflow block"),
    ],
)
def test_a_refusal_in_words_is_unsupported(outcomes, text, words):
    [outcome] = outcomes(text)
    assert (outcome.verdict, words in outcome.message) == ("unsupported", True)


def test_a_refusal_of_what_tvm_itself_has_made_is_a_finding(sandbox):
    setup = patched("""
from tvm import tirx
from tvm.s_tir import dlight

def unrolled(rule, function, target, tunable):
    schedule = __import__("tvm").s_tir.Schedule(function)
    [loop] = schedule.get_loops(schedule.get_child_blocks(schedule.get_sblock("root"))[0])
    threads, rest = schedule.split(loop, [4, None])
    schedule.bind(threads, "threadIdx.x")
    schedule.unroll(rest)
    return schedule

dlight.gpu.Fallback.apply = unrolled
""")
    case = chain(tensor((8,)).but(symbols=("n",)), "floor")
    assert sandbox.judge(case, STOCK).verdict == "pass"
    assert "crash in unroll_loop.cc: cannot unroll" in str(sandbox.judge(case, setup))
