"""Scripts as their authors run them."""

from importlib.util import find_spec

import numpy as np
import pytest

from fuzz.sandbox.messages import Request, Service
from tests.commands import simulated, tvm_fuzz
from tests.fuzz.checking.texts import BUILDS, IMPORTS, KERNEL
from tests.support import STOCK, json_lines, patched
from triage.corpus.store import Corpus
from triage.errors import BadInput

RELAX = """
@I.ir_module
class Module:
    @R.function
    def forward(x: R.Tensor(("n", 4), "float32"), rows: R.Tensor((9,), "int32")):
        return R.floor(R.take(x, rows, axis=0))
"""
SCHEDULED = """
x = te.placeholder((te.var("n"),), "float32", "x")
sch = s_tir.Schedule(te.create_prim_func([x, te.compute(x.shape, lambda i: te.floor(x[i]), "y")]))
blocks, threads = sch.split(sch.get_loops(sch.get_sblock("y"))[0], [None, 8])
sch.bind(blocks, "blockIdx.x")
sch.bind(threads, "threadIdx.x")
"""
BUILDER = """
x, builder = relax.Var("x", relax.TensorType((5, 3), "float32")), relax.BlockBuilder()
with builder.function("main", [x]):
    builder.emit_func_output(relax.op.floor(x + relax.const(np.linspace(-9.5, 0.5, 3), "float32")))
"""
TORCH = """
import torch
from tvm.relax.frontend.torch import from_exported_program

class Rounded(torch.nn.Module):
    def forward(self, x):
        return torch.floor(x)

mod = from_exported_program(torch.export.export(Rounded(), (torch.zeros(9),)))
"""
TRUNCATES = patched("""
import tvm_ffi
tvm_ffi.register_global_func(
    "tvm_callback_cuda_postproc", lambda code, _: code.replace("floorf(", "truncf("), override=True
)
""")


@pytest.fixture
def cases(run):
    return lambda *given: [each.case for each in run(*given)[1].programs]


@pytest.mark.parametrize("text", [RELAX, KERNEL, SCHEDULED, BUILDER, BUILDS])
def test_the_interpreter_judges_the_values(sandbox, cases, text):
    [case] = cases(text)
    assert not case.program.shown
    right, wrong = (sandbox.judge(case, setup) for setup in (STOCK, TRUNCATES))
    assert (right.verdict, right.judged_by) == ("pass", ("the interpreter",))
    assert str(wrong) == "wrong-result: wrong values"


@pytest.mark.skipif(not find_spec("torch"), reason="it needs torch")
def test_an_exported_module_is_judged_by_torch(sandbox, cases):
    source = "from tvm import relax\nrelax.op.floor = relax.op.ceil"
    [case] = cases(TORCH, patched(source))
    outcome = sandbox.judge(case, STOCK)
    assert (str(outcome), outcome.judged_by) == ("wrong-result: wrong values", ("torch",))
    assert sandbox.diagnose(case, outcome, STOCK).step.name == "torch importer"


@pytest.mark.parametrize(
    ("function", "expected"), [("floor", "pass"), ("ceil", "wrong-result: wrong values")]
)
def test_a_reference_comes_first(outcomes, function, expected):
    [outcome] = outcomes(f"{KERNEL}\ndef reference(s, a, b): return dict(b=np.{function}(a * s))")
    assert (str(outcome), outcome.judged_by) == (expected, ("its reference",))


def test_it_runs_once_and_keeps_its_target_context_and_arguments(cases, tmp_path):
    [case] = cases(f"{BUILDS}open(__file__ + '.runs', 'a').write('x')")
    assert (tmp_path / "script.py.runs").read_text() == "x"
    assert case.build.target == {"kind": "cuda", "arch": "sm_86", "max_num_threads": 64}
    assert (case.build.opt_level, case.build.config) == (2, {"tirx.disable_vectorize": True})
    assert [tensor.array().flat[0] for tensor in case.inputs] == [3, -2, 0]


def test_a_pass_is_held_to_the_module_that_it_was_given(sandbox, cases):
    text = f"{RELAX}\ntvm.compile(relax.get_pipeline('zero')(Module), 'llvm')"
    [case] = cases(text)
    assert case.program.operators() == ("take", "floor")
    assert case.program.how.passes == ("relax.get_pipeline('zero')",)
    assert sandbox.judge(case, STOCK).verdict == "pass"


@pytest.mark.parametrize("key", ["a", "argument1"])
def test_a_feed_is_matched_by_name(cases, tmp_path, key):
    np.savez(tmp_path / "script.npz", **{key: np.arange(8.0)})
    [case] = cases(KERNEL)
    assert case.feeds()[0]["a"].tolist() == list(range(8))


def test_a_feed_for_no_parameter_is_refused(run, tmp_path):
    np.savez(tmp_path / "script.npz", A=np.arange(8.0))
    with pytest.raises(BadInput, match='has "A", and the parameters are scale, a, b'):
        run(KERNEL)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x = 1", "builds nothing"),
        ("1 / 0", "line 4: ZeroDivisionError"),
        ("import os; os.abort()", "line 4: SIGABRT"),
        ("tvm.nd.array", "line 4: AttributeError"),
        ("assert False", "line 4: AssertionError"),
        (KERNEL.replace("* scale", "* factor"), "line 8: .*factor"),
        (KERNEL.replace("T.floor", "T.flor"), "line 8: .*flor"),
        (BUILDER.replace("0.5, 3)", "0.5, 4)"), "line 7: "),
        (BUILDS.replace("3.0, ", ""), "line 14: "),
        (BUILDS.replace('T.thread_binding(8, thread="threadIdx.x")', "range(8)"), "no thread"),
        (f"{KERNEL}\ndef reference(s, a, b): return c", "in `reference`, line 10: NameError"),
    ],
)
def test_its_own_error_is_bad_input_with_the_line(outcomes, text, cause):
    with pytest.raises(BadInput, match=cause):
        outcomes(text)


def test_a_failure_inside_tvm_is_a_finding(outcomes):
    text = RELAX.replace('"n", 4', "4, 0").replace("R.take(x, rows, axis=0)", "x")
    passes = "relax.get_pipeline('zero')", "s_tir.dlight.ApplyDefaultSchedule(dl.gpu.Fallback())"
    steps = "".join(f"    Module = {each}(Module)\n" for each in passes)
    target = "tvm.target.Target({'kind': 'cuda', 'arch': 'sm_80'})"
    [outcome] = outcomes(f"from tvm.s_tir import dlight as dl\n{text}\nwith {target}:\n{steps}")
    assert str(outcome) == "crash in dlight fallback: divide by zero"


def test_its_own_check_of_a_result_counts(outcomes):
    kernel, script = outcomes(f"{BUILDS}    np.testing.assert_allclose(b.numpy(), a)")
    assert (kernel.verdict, script.symptom.kind) == ("pass", "wrong-result")


def test_what_it_had_built_outlives_its_death(outcomes):
    kills = "import os, tvm\ntvm.tirx.build = lambda mod, target, pipeline: os.abort()"
    [outcome] = outcomes(BUILDS, patched(kills))
    assert outcome.message.startswith("SIGABRT")


@pytest.mark.slow
def test_each_program_has_a_line_and_a_saved_one_is_reduced(tmp_path):
    extra = "        c = T.bind(a[i] + scale)\n        a[i] = c * c\n"
    control = KERNEL.replace("rounded", "control").replace("T.floor", "T.ceil")
    (tmp_path / "s.py").write_text(IMPORTS + control + KERNEL + extra)
    (tmp_path / "bug.py").write_text(TRUNCATES.patches[0].source)
    options = "--patch", "bug.py", "--config", "tirx.disable_cse_tir=True"
    done = tvm_fuzz("check", "s.py", *options, "--save", "--json", cwd=tmp_path)
    first, second = json_lines(done.stdout)
    assert (first["program"], first["verdict"], second["program"]) == ("control", "pass", "rounded")
    entry = Corpus(tmp_path / "corpus").get(second["id"])
    assert entry.blame.culprit == "code generation"
    assert "c * c" not in entry.case.program.text
    assert entry.case.inputs[-1].shape == (2,)
    assert simulated(tmp_path / "corpus" / entry.id / "repro.py").returncode == 1


def test_an_unknown_option_gets_the_nearest(sandbox):
    with pytest.raises(BadInput, match=r"nearest: tirx\.disable_vectorize"):
        sandbox.call(Request(STOCK, Service.require_config, {"tir.disable_vectorize": True}))
