"""The inputs that are made for a script's programs."""

import numpy as np
import pytest

from tests.fuzz.checking.texts import TRUNCATES
from tests.support import patched
from triage.errors import BadInput

ROWS = """
@T.prim_func(s_tir=True)
def main(x: T.handle, y: T.handle):
    n = T.int32()
    a = T.match_buffer(x, (n,), "float32")
    b = T.match_buffer(y, (n,), "float32")
    for i in T.thread_binding(n, thread="blockIdx.x"):
        b[i] = a[i] + a[0]
"""
BOUNDED = ROWS.replace(
    "    n = T", '    T.func_attr({"tir_var_upper_bound": {"n": 20}})\n    n = T'
)


@pytest.mark.parametrize(
    ("text", "dims", "inputs"),
    [
        (ROWS, {}, "made (n=37; n=1)"),
        (ROWS, {"n": (2, 8), "other": (5,)}, "made (n=2; n=8)"),
        (BOUNDED, {}, "made (n=20; n=1)"),
    ],
)
def test_a_symbol_is_tried_at_one_and_at_an_odd_size_or_as_asked(checked, text, dims, inputs):
    [each] = checked(text, dims=dims)
    assert (each.outcome.verdict, each.inputs) == ("pass", inputs)


def test_a_fault_at_size_one_is_found(checked):
    [each] = checked(ROWS.replace("a[0]", "a[1]"))
    assert (each.outcome.symptom.kind, each.inputs) == ("memory", "made (n=1)")


def test_a_size_that_the_program_refuses_is_left_out(checked):
    [each] = checked("""
@I.ir_module
class Module:
    @R.function
    def main(x: R.Tensor((1, 1, "n"), "float32"), w: R.Tensor((1, 1, 3), "float32")):
        return R.nn.conv1d(x, w)
""")
    assert (each.outcome.verdict, each.inputs) == ("pass", "made (n=37)")


@pytest.mark.parametrize(
    ("dims", "expected"),
    [({}, ("pass", "made (n=64)")), ({"n": (5,)}, ("inconclusive", "made (n=5)"))],
)
def test_a_kernels_own_check_of_its_size_is_no_finding(checked, dims, expected):
    [each] = checked(
        ROWS.replace("    for", '    assert n % 4 == 0, "by fours"\n    for'), dims=dims
    )
    assert (each.outcome.verdict, each.inputs) == expected


def test_a_size_beyond_the_declared_bound_is_refused(run):
    with pytest.raises(BadInput, match="n=21 is beyond"):
        run(BOUNDED, dims={"n": (21,)})


@pytest.mark.parametrize(("text", "result"), [(ROWS, "launch"), (BOUNDED, "pass")])
def test_launch_limits_are_checked_at_a_large_size_within_its_bound(checked, text, result):
    [each] = checked(text.replace("blockIdx.x", "blockIdx.y"))
    assert (str(each.outcome).partition(":")[0], bool(each.found)) == (result, False)


def test_made_inputs_keep_a_cast_within_its_range(run, outcomes):
    text = """
@T.prim_func(s_tir=True)
def main(x: T.Buffer((16,), "float32"), y: T.Buffer((16,), "uint8")):
    for i in T.thread_binding(16, thread="threadIdx.x"):
        y[i] = T.Cast("uint8", x[i] * T.float32(1000))
"""
    [program] = run(text)[1].programs
    scaled = program.case.feeds()[0]["x"] * 1000
    assert scaled.min() >= 1 and scaled.max() < 256
    assert str(*outcomes(text)) == "pass"


def test_a_feed_is_named_and_keeps_its_sizes(checked, tmp_path):
    np.savez(tmp_path / "SCRIPT.npz", a=np.arange(5.0))
    [each] = checked(ROWS)
    assert each.inputs == f"{tmp_path / 'SCRIPT.npz'} (n=5)"


VECTORS = """
@T.prim_func(s_tir=True)
def main(x: T.Buffer((8,), "float32x2"), y: T.Buffer((8,), "float32x2")):
    for i in T.thread_binding(8, thread="threadIdx.x"):
        y[i] = T.floor(x[7 - i])
"""
ON_THE_HOST = """
@T.prim_func(s_tir=True)
def main(x: T.Buffer((8,), "float32"), y: T.Buffer((8,), "float32")):
    T.func_attr({"target": T.target("llvm")})
    for i in range(8):
        y[i] = x[i] * 2
"""
COPIES = """
@T.prim_func(s_tir=True)
def main(x: T.Buffer((32,), "float32"), y: T.Buffer((32,), "float32")):
    T.func_attr({"target": T.target({"kind": "cuda", "arch": "sm_86"})})
    for i in T.thread_binding(8, thread="threadIdx.x"):
        s = T.alloc_buffer((32,), "float32", scope="shared")
        T.s_tir.cp_async_raw.legacy(s.data, 4 * i, x.data, 28 - 4 * i, 16, dtype="float32")
        T.ptx.cp.async_.commit_group()
        T.ptx.cp.async_.wait_group(0)
        for j in range(4):
            if T.tvm_thread_invariant(j < 3):
                y[4 * i + j] = s[4 * i + j]

tvm.compile(main)
"""


@pytest.mark.parametrize(("text", "compared"), [(VECTORS, 32), (ON_THE_HOST, 16), (COPIES, 64)])
def test_vectors_own_targets_and_asynchronous_copies_are_judged(outcomes, text, compared):
    [outcome] = outcomes(text)
    assert (str(outcome), outcome.judged_by) == ("pass", ("the interpreter",))
    assert outcome.compared == compared


def test_a_wrong_lane_of_a_vector_shows_again_without_the_script(checked):
    [each] = checked(VECTORS, patched(f"import tvm\n{TRUNCATES}"))
    assert (str(each.outcome), each.found) == ("wrong-result: wrong values", ())
