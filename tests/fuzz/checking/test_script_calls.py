"""What is judged is what the script really built and got."""

import textwrap

import pytest

from fuzz.checking.checker import Checker
from tests.fuzz.checking.texts import BUILDS, CEILS, GRAPH, KERNEL, MACHINE, TRUNCATES
from tests.support import STOCK, patched
from triage.errors import BadInput

WRONG = "wrong-result: wrong values"
CALL = "vm['main'](up(-1.5))\n"
FOR_A_WHILE = """
from unittest import mock
with mock.patch("tvm.te.floor", tvm.te.ceil):
    built = tvm.compile(Module, tvm.target.Target({"kind": "cuda", "arch": "sm_80"}))
"""
BY_ARGUMENT = """
ceils = lambda builder, call: builder.call_te(tvm.topi.ceil, call.args[0])
Module = relax.transform.LegalizeOps({"relax.floor": ceils})(Module)
"""
AGAIN = "built(3.0, tvm.runtime.tensor(a, tvm.cuda()), b)"
CLOSE = "assert np.allclose(b.numpy(), 3 * a + 9)"
# No interpreter knows it, and llvm cannot build it.
OPAQUE = BUILDS.replace(
    "T.floor(a[i] * scale)", 'T.call_pure_extern("float32", "fdimf", a[i] * scale, T.float32(-9))'
)


@pytest.mark.parametrize(
    "text",
    [
        CEILS + GRAPH + MACHINE + CALL,
        CEILS + GRAPH,
        GRAPH + TRUNCATES,
        GRAPH + FOR_A_WHILE,
    ],
    ids=["called", "not built", "callback", "undone"],
)
def test_its_own_change_to_tvm_counts(checked, text):
    [each] = checked(text)
    assert (str(each.outcome), each.mended_by) == (WRONG, ())
    assert each.found[0].finding.title.endswith("as the script builds and calls it")


@pytest.mark.parametrize("rest", ["", MACHINE])
def test_an_error_in_its_own_change_is_its_own(outcomes, rest):
    with pytest.raises(BadInput, match=r"line 7: .*'nothing' is not defined"):
        outcomes(CEILS.replace("tvm.topi.ceil", "nothing") + GRAPH + rest)


def test_a_legalisation_that_it_hands_to_a_pass_is_held_to_the_operator(outcomes):
    [outcome] = outcomes(GRAPH + BY_ARGUMENT)
    assert (str(outcome), outcome.judged_by) == (WRONG, ("its original",))


def test_its_own_repair_of_tvm_counts(outcomes):
    broken = patched(f"import tvm\n{TRUNCATES}")
    repair = TRUNCATES.replace('"truncf("', '"floorf("')
    texts = (GRAPH + each + MACHINE + CALL for each in ("", repair))
    assert [str(*outcomes(text, broken)) for text in texts] == [WRONG, "pass"]


def test_a_switch_that_it_sets_is_honoured_or_refused_by_name(outcomes):
    rest = GRAPH + "try:" + textwrap.indent(MACHINE + CALL, "    ") + "except Exception:\n    pass"
    setting = "import os\nos.environ['TVM_CUDA_{}'] = {!r}".format
    assert str(*outcomes(setting("NVRTC_EXTRA_OPTS", "-Dfloorf=ceilf") + rest)) == WRONG
    with pytest.raises(BadInput, match="TVM_CUDA_COMPILE_MODE=neither"):
        outcomes(setting("COMPILE_MODE", "neither") + rest)


def test_every_call_is_judged_and_a_repeat_only_once(run, checked):
    loops = "for value in [1] * 200 + [*range(2, 80), -0.5]:\n    vm['main'](up(value))\n"
    [program] = run(text := TRUNCATES + GRAPH + MACHINE + loops)[1].programs
    [each] = checked(text)
    assert (len(program.calls), str(each.outcome), each.inputs) == (
        80,
        WRONG,
        "the script's call 279",
    )


@pytest.mark.parametrize(
    "call",
    [
        "vm.set_input('main', np.full(4, -1.5, 'float32'))\nvm.invoke_stateful('main')",
        "vm.save_function('main', 'saved', up(-1.5))\nvm['saved']()",
        "built.export_library(path := __file__ + '.so')\n"
        "relax.VirtualMachine(tvm.runtime.load_module(path), tvm.cuda())['main'](up(-1.5))",
    ],
    ids=["stateful", "saved", "exported"],
)
def test_a_call_is_seen_whichever_way_it_is_made(checked, call):
    [each] = checked(f"{TRUNCATES}{GRAPH}{MACHINE}vm['main'](up(1))\n{call}")
    assert (str(each.outcome), each.inputs) == (WRONG, "the script's call 2")


@pytest.mark.parametrize(("change", "expected"), [("", "pass"), (TRUNCATES, WRONG)])
def test_one_tensor_may_be_both_input_and_output(outcomes, change, expected):
    again = "    b.copyfrom(a)\n    built(3.0, b, b)\n"
    text = change + BUILDS.rpartition("    built(")[0] + again
    assert str(*outcomes(text)) == expected


def test_a_result_may_be_of_any_form(outcomes):
    text = GRAPH.replace("R.floor(x)", "(R.concat([x, x]), R.shape_of(x), (R.argmax(x),))")
    [outcome] = outcomes(text + MACHINE + CALL)
    assert (outcome.verdict, outcome.compared) == ("pass", 10)


def test_the_users_options_reach_its_build(run):
    [program] = run(BUILDS, arch="sm_75", config={"tirx.disable_cse_tir": True})[1].programs
    assert program.case.build.arch == "sm_75"
    assert program.case.build.config.keys() == {"tirx.disable_cse_tir", "tirx.disable_vectorize"}


def test_a_program_that_kills_the_process_costs_the_others_nothing(outcomes):
    dies = TRUNCATES.replace(
        "return code", "return __import__('os').abort() if 'ceilf(' in code else code"
    )
    first = KERNEL.replace("rounded", "first").replace("floor", "ceil")
    died, wrong = outcomes(dies + first + KERNEL)
    assert (died.symptom.kind, str(wrong)) == ("crash", WRONG)


@pytest.mark.parametrize(
    ("check", "verdict"),
    [
        ("np.testing.assert_allclose(b.numpy(), 3 * a + 9, rtol=1e-5)", "pass"),
        (
            f"{AGAIN}\n    {CLOSE}",
            "pass",
        ),
        ("raise SystemExit(int(abs(b.numpy() - 3 * a - 9).max() > 1e-4))", "pass"),
        ("assert b.numpy().shape == (8,) and np.isfinite(b.numpy()).all()", "inconclusive"),
        ("np.testing.assert_allclose(b.numpy(), b.numpy())", "inconclusive"),
        ("np.testing.assert_allclose(b.numpy(), 3 * a + 9, atol=100)", "inconclusive"),
        ("assert b.numpy()[0] == 3", "inconclusive"),
        (
            f"{CLOSE}\n    {AGAIN.replace('3.0', '2.0')}",
            "inconclusive",
        ),
    ],
)
def test_its_own_assertion_judges_only_what_it_could_reject(outcomes, check, verdict):
    [outcome] = outcomes(f"{OPAQUE}    {check}\n")
    assert (outcome.verdict, outcome.judged_by) == (
        verdict,
        ("its own assertion",) * (verdict == "pass"),
    )


@pytest.mark.parametrize(
    ("reference", "cause"),
    [
        ("def reference(s, a, b, c): return a", r"cannot be called with \(scale, a, b\)"),
        ("reference = np.zeros(8)", "is a ndarray, not a function"),
        ("def reference(s, a, b): np.floor(a)", "returns nothing"),
        ("def reference(s, a, b): return 'b'", "a str where an array is wanted"),
        (
            "    built(0.0, b, b)\ndef reference(s, a): return np.floor(a * s * (s / s))",
            "ZeroDivision",
        ),
    ],
)
def test_a_reference_that_cannot_be_used_is_an_error(run, reference, cause):
    with pytest.raises(BadInput, match=cause):
        run(BUILDS + reference)


def test_a_reference_may_be_any_callable(outcomes):
    [outcome] = outcomes(f"{GRAPH}reference = np.ceil")
    assert (str(outcome), outcome.judged_by) == (WRONG, ("its reference",))


def test_a_failure_of_the_script_itself_names_its_cure(checked):
    empty = GRAPH.replace("(4,)", "(4, 0)")
    passes = "relax.get_pipeline('zero')", "s_tir.dlight.ApplyDefaultSchedule(dl.gpu.Fallback())"
    steps = "".join(f"    Module = {each}(Module)\n" for each in passes)
    target = "tvm.target.Target({'kind': 'cuda', 'arch': 'sm_80'})"
    text = f"from tvm.s_tir import dlight as dl\n{empty}\nwith {target}:\n{steps}"
    [each] = checked(text, STOCK, Checker)
    assert (each.outcome.symptom.kind, each.mended_by) == ("crash", ("empty_loops",))


def test_a_reference_that_rounds_more_than_the_module_raises_no_alarm(outcomes):
    [outcome] = outcomes("""
@R.function
def main(x: R.Tensor((4, 96), "float16")):
    wide = R.astype(x, "float32")
    return R.astype(wide - R.mean(wide, axis=[1], keepdims=True), "float16")

def reference(x):
    return x - x.mean(1, keepdims=True)

target = tvm.target.Target({"kind": "cuda", "arch": "sm_80"})
vm = relax.VirtualMachine(tvm.compile(tvm.IRModule({"main": main}), target), tvm.cuda())
x = np.random.RandomState(0).uniform(0.9, 1.1, (4, 96)).astype("float16")
vm["main"](tvm.runtime.tensor(x, tvm.cuda()))
""")
    assert outcome.verdict == "pass"


@pytest.mark.parametrize("rest", ["", "relax.build(Module, 'llvm', exec_mode='compiled')"])
def test_a_system_library_is_not_called_as_a_plain_one(outcomes, rest):
    [outcome] = outcomes(f"{GRAPH}Module = Module.with_attr('system_lib_prefix', 'lib_')\n{rest}")
    assert str(outcome).startswith("inconclusive: it compiles, but it is a system library")


@pytest.mark.parametrize(("store", "verdict"), [("b[i]", "inconclusive"), ("b[i + 1]", "finding")])
def test_an_argument_that_is_not_yet_written_is_no_fault(outcomes, store, verdict):
    unwritten = "tvm.get_global_func('runtime.TVMTensorAllocWithScope')"
    text = BUILDS.replace("b[i] =", f"{store} =").replace(
        'tvm.runtime.empty((8,), "float32", tvm.cuda())',
        f"{unwritten}([8], 'float32', tvm.cuda(), None)",
    )
    assert [each.verdict for each in outcomes(text)] == [verdict]
