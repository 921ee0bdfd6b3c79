"""Whatever TVM does to its process is a verdict, and the sandbox goes on."""

import numpy as np
import pytest

from benchmarks.bugs import in_cuda
from fuzz.sandbox.client import Sandbox
from fuzz.sandbox.server import MOST_WORKERS
from generators.build import PIPELINES
from generators.case import Case
from generators.handling import Handling
from generators.inputs import Input
from generators.programs.module.drawn import DrawnKernel
from generators.programs.onnx import OnnxModel
from oracles.outcome import Setup
from tests.support import STOCK, chain, onnx_model, patched, tensor
from triage.corpus.store import Corpus
from triage.errors import BadInput

CASE = chain(tensor((5,)), "negative")


def while_compiling(statement):
    return patched(f"""
import ctypes, os, signal, time, tvm_ffi

@tvm_ffi.register_global_func("tvm_callback_cuda_postproc", override=True)
def edit(code, target):
    {statement}
    return code
""")


@pytest.mark.parametrize(
    ("statement", "kind", "message"),
    [
        ("ctypes.string_at(0)", "crash", "SIGSEGV"),
        ("os.abort()", "crash", "SIGABRT"),
        ("os._exit(7)", "crash", "exit status"),
        ("assert not code", "crash", "assert not code"),
        ("code = code.replace('] = ', '] = nothing + ')", "invalid-cuda", "nothing is undefined"),
        ("code = code.replace('< 5', '< 6')", "memory", "out of bounds"),
        ("code = code.replace('< 5', '< 4')", "memory", "uninitialised"),
        ("code = code.replace('] = ', '] = 1 + ')", "wrong-result", "wrong values"),
    ],
)
def test_a_failure_is_a_verdict_and_the_next_case_runs(sandbox, statement, kind, message):
    symptom = sandbox.judge(CASE, while_compiling(statement)).symptom
    assert symptom.kind == kind
    assert message in symptom.message
    assert sandbox.judge(CASE, STOCK).verdict == "pass"


@pytest.mark.parametrize("function", ["exp", "log", "sin", "cos"])
def test_half_functions_are_right_on_every_input(sandbox, function):
    """CUDA's headers correct a few of their results for an error that only a card makes."""
    every = np.arange(2**16, dtype="uint16").view("float16")
    finite = every[np.isfinite(every) & ((every > 0) | (function != "log"))]
    outcome = sandbox.judge(chain(Input.of("x", finite), function), Setup())
    assert outcome.verdict == "pass", outcome.mismatch


@pytest.mark.slow
def test_a_hang_is_a_finding_only_if_it_outlasts_the_longer_limit(monkeypatch):
    monkeypatch.setenv("TVM_FUZZ_TIME_LIMIT", "0.8")
    with Sandbox() as sandbox:
        slow = sandbox.judge(CASE, while_compiling("time.sleep(1); assert not code"))
        assert slow.symptom.kind == "crash"
        assert sandbox.judge(CASE, while_compiling("time.sleep(600)")).symptom.kind == "hang"


def test_only_the_latest_sets_of_patches_keep_their_workers(sandbox, tmp_path):
    def starts(number):
        sandbox.environment(patched(f"open('{tmp_path}/{number}', 'a').write('x')"))
        return len((tmp_path / str(number)).read_text())

    assert {starts(n) for n in (*range(MOST_WORKERS), 0, MOST_WORKERS)} == {1}
    assert (starts(0), starts(1)) == (1, 2)


def test_a_worker_that_is_killed_from_outside_is_no_finding(sandbox, tmp_path):
    once = f"os.path.exists(p := '{tmp_path}/killed') or (os.mkdir(p), os.kill(os.getpid(), 9))"
    assert sandbox.judge(CASE, while_compiling(once)).verdict == "pass"
    assert (tmp_path / "killed").exists()


def test_an_api_that_has_moved_is_a_harness_error(sandbox):
    outcome = sandbox.judge(CASE, patched("import tvm; del tvm.relax.BlockBuilder"))
    assert outcome.verdict == "harness-error"


def test_an_operator_that_a_release_lacks_is_unsupported(sandbox):
    setup = patched("from tvm.script import relax as R; del R.negative")
    assert sandbox.judge(CASE, setup).verdict == "unsupported"


def test_a_patch_that_fails_is_bad_input(sandbox):
    with pytest.raises(BadInput, match=r"test\.py failed.*ZeroDivisionError"):
        sandbox.judge(CASE, patched("1 / 0"))


@pytest.mark.parametrize("pipeline", PIPELINES)
@pytest.mark.parametrize("opt_level", [0, 3])
def test_every_way_of_building_launches_a_kernel(sandbox, pipeline, opt_level):
    case = chain(tensor((4, 6)), "exp", pipeline=pipeline, opt_level=opt_level)
    outcome = sandbox.judge(case, Setup())
    assert outcome.verdict == "pass"
    assert outcome.launches > 0


def test_a_slip_in_tvms_python_is_a_crash_though_python_calls_it_unsupported(sandbox):
    slip = "import functools as f, operator, tvm.relax\n"
    slip += "tvm.relax.op.negative = f.partial(operator.matmul, None)"
    outcome = sandbox.judge(CASE.built_with(opset=18), patched(slip))
    assert "unsupported operand" in outcome.message
    assert outcome.symptom.kind == "crash"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(float[4] x) => (float[4] y) { y = BlackmanWindow(x) }", "OpNotImplemented"),
        ("(float[4] x, int64[1] a) => (float[1] y) { y = ReduceSum(x, a) }", "Only constant axes"),
    ],
)
def test_what_tvm_declines_on_purpose_is_unsupported(sandbox, text, message):
    inputs = tensor((4,)), tensor([0], "int64", "a")
    case = Case(program=OnnxModel.of(onnx_model(text)), inputs=inputs[: 1 + ("a)" in text)])
    outcome = sandbox.judge(case, STOCK)
    assert (outcome.verdict, message in outcome.message) == ("unsupported", True)


def test_a_pass_says_who_judged_how_many_elements_over_all_runs(sandbox):
    case = chain(tensor((5, 2)).but(symbols=("n", None)), "negative").but(reruns=({"n": 3},))
    outcome = sandbox.judge(case, Setup())
    assert (outcome.verdict, outcome.judged_by) == ("pass", ("numpy", "onnxruntime"))
    assert (outcome.compared, outcome.checks) == (16, ())


def test_a_pass_with_no_values_says_what_was_checked(sandbox):
    outcome = sandbox.judge(chain(tensor((4, 0)), "negative"), Setup())
    assert (outcome.verdict, outcome.compared, outcome.checks) == ("pass", 0, ("shapes", "dtypes"))


def test_a_tensor_core_sample_needs_no_earlier_case_to_register_its_intrinsics(tmp_path):
    entry = Corpus(tmp_path).get("3cea99")
    with Sandbox() as fresh:
        assert fresh.judge(entry.case, entry.found_with.stock).shows(entry.symptom)


@pytest.mark.parametrize(("index", "verdict"), [("tx", "pass"), ("0", "finding")])
def test_a_load_that_nvrtc_has_moved_ahead_of_its_condition_is_no_race(sandbox, index, verdict):
    """Only thread 0 needs the first load, so NVRTC has every thread read element 0.

    The change to A would show if the launch were made again without being undone.
    """
    text = f"""
@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def main(A: T.Buffer((4,), "int16"), B: T.Buffer((4,), "bool")):
        tx = T.launch_thread("threadIdx.x", 4)
        flags = T.alloc_buffer((4,), "bool", scope="shared")
        A[tx] = A[tx] + T.int16(1)
        flags[tx] = A[tx] != T.int16(1)
        if T.Or(T.Cast("bool", tx), flags[tx]):
            B[tx] = flags[{index}]
"""
    inputs = tensor([1, 0, 1, 1], "int16", "A"), tensor([0] * 4, "bool", "B")
    case = Case(program=DrawnKernel(text=text, how=Handling(layout=["tensor"] * 2)), inputs=inputs)
    without_barriers = patched(in_cuda(r"__syncthreads\(\);", "''")).but(fixes=True)
    assert sandbox.judge(case, without_barriers).verdict == verdict
