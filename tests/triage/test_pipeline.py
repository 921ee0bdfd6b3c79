"""Reduction, signatures, blame and reproducers, on TVM's real bugs."""

from importlib.util import find_spec

import numpy as np
import onnx
import pytest

from benchmarks.bugs import in_cuda, in_legalisation, in_rule, patch
from benchmarks.regressions import REGRESSIONS
from fuzz.campaign import findings
from fuzz.cli import readers
from fuzz.cli.readers import onnx_files
from generators.build import Build
from generators.case import Case
from generators.programs.graph.nodes import Node
from generators.programs.kernel.scheduled import Scheduled
from generators.programs.kernel.staging import Buffer, Staging
from generators.programs.kernel.steps import Step
from generators.programs.kernel.workload import Workload
from oracles.outcome import Baseline
from tests.commands import python
from tests.support import QUICK, STOCK, chain, graph, onnx_model, patched, tensor
from triage.corpus.store import Corpus
from triage.matching import Known
from triage.pipeline import identify, investigate

POOL = {"output_size": [4], "layout": "NWC"}
WRITE_BACK = Scheduled(
    workload=Workload(operands=("i",), output="i"),
    steps=(
        Step(action="split", factor=3),
        Step(action="reorder"),
        Step(action="vectorize", at=1, factor=2),
        Step(action="bind"),
        Step(action="bind", thread="blockIdx.x"),
        Step(action="cache_write"),
    ),
)
SUM = ("sum", {"axis": [1], "keepdims": False})


def found(sandbox, case, setup, corpus=None):
    known = findings.known_in(corpus) if corpus else Known()
    return findings.triage(sandbox, case, sandbox.judge(case, setup), setup, known, others=0)


def filed_under(sandbox, case, setup, corpus):
    """The entry that a failure joins, or makes."""
    [own] = found(sandbox, case, setup, corpus)
    return corpus.matching(own.store(corpus)[0])


def signature(sandbox, case, setup):
    return identify(case, sandbox.judge(case, setup), setup, sandbox, Known()).signature


def run_repro(folder, *prefix):
    return python(*prefix, folder / "repro.py").returncode


def test_the_divide_by_zero_is_reduced_blamed_and_reproduced(sandbox, tmp_path):
    case = chain(tensor((5, 7, 0), "float16"), "exp", "abs", "negative", opt_level=0, opset=18)
    first = found(sandbox, case, STOCK)[0]
    entry = first.store(Corpus(tmp_path, with_shipped=False))[1]
    assert entry.signatures == ("crash in dlight fallback: divide by zero [empty_loops]",)
    assert (entry.cause.fix, entry.needs) == ("empty_loops", ("an empty tensor",))
    assert (entry.environment.version, entry.environment.path) == (entry.evidence.tvm, "")
    assert first.finding.nodes == 1
    assert str(entry.case.inputs[0]) == "float32[2, 0]"
    assert entry.blame.culprit == "the schedule primitives, seen in dlight Fallback (fuse)"
    assert entry.blame.llvm == "pass"
    assert {seen.fixes: seen.verdict for seen in entry.outcomes} == {False: "finding", True: "pass"}
    assert run_repro(tmp_path / entry.id) == 1


def test_a_wrong_result_has_a_reproducer_that_follows_the_bug(sandbox, tmp_path):
    setup = patched(in_cuda(r"\bfloorf\(", "'truncf('"))
    first = found(sandbox, chain(tensor([0.5]), "negative", "floor"), setup)[0]
    folder = tmp_path / first.store(Corpus(tmp_path, with_shipped=False))[1].id
    assert first.finding.signature == "wrong-result: wrong values [code generation of floor]"
    assert run_repro(folder) == 125
    assert run_repro(folder, "-m", "fuzz.devices.sim") == 1
    (folder / "patch_1.py").write_text("")
    assert run_repro(folder, "-m", "fuzz.devices.sim") == 0


def test_a_buried_onnx_operator_is_cut_out_and_is_the_bug_of_the_direct_route(sandbox, tmp_path):
    setup = patched(in_cuda(r"\bfloorf\(", "'truncf('"))
    operators = ["Neg"] * 4 + ["Floor"] + ["Neg"] * 4
    body = " ".join(f"v{n + 1} = {op}(v{n})" for n, op in enumerate(operators))
    onnx.save(onnx_model(f"(float[4, 5] v0) => (float[4, 5] v9) {{ {body} }}"), tmp_path / "m.onnx")
    corpus = Corpus(tmp_path / "corpus")
    entry = filed_under(sandbox, onnx_files.read_case(tmp_path / "m.onnx", None), setup, corpus)
    assert entry.case.program.operators() == ("Floor",)
    assert np.prod(entry.case.inputs[0].shape) == 1
    assert filed_under(sandbox, chain(tensor([-0.5]), "floor"), setup, corpus).id == entry.id


def test_what_one_fix_cures_is_one_entry_however_it_shows(sandbox, tmp_path):
    corpus = Corpus(tmp_path, with_shipped=False)
    for case in chain(tensor((2, 0)), "negative"), chain(tensor((0, 2)), SUM):
        filed_under(sandbox, case, STOCK, corpus)
    [entry] = Corpus(tmp_path, with_shipped=False).entries.values()
    assert len(entry.signatures) == 1


def test_a_wrongly_inferred_shape_is_one_bug_whatever_reads_it(sandbox, tmp_path):
    inputs = tensor((2,)), tensor((3,), name="y"), tensor((3, 2), name="z")
    grid = Node(op="meshgrid", operands=("x", "y"), results=("a", "b"), attrs={"indexing": "xy"})
    refused = graph(inputs, grid, Node(op="add", operands=("a", "z"), results=("c",)))
    harmless = graph(inputs[:2], grid, Node(op="negative", operands=("a",), results=("c",)))
    expected = "wrong-result: the inferred type of meshgrid is wrong"
    assert {str(sandbox.judge(case, STOCK)) for case in (refused, harmless)} == {expected}
    right = graph(inputs[:2], grid.but(attrs={"indexing": "ij"}))
    assert sandbox.judge(right, STOCK).verdict == "pass"

    entry = found(sandbox, refused, STOCK)[0].store(Corpus(tmp_path, with_shipped=False))[1]
    assert (entry.case.program.operators(), entry.blame.culprit) == (
        ("meshgrid",),
        "IR construction",
    )
    assert run_repro(tmp_path / entry.id) == 1


def test_a_crash_on_a_wrong_dtype_joins_the_entry_of_the_operator_that_made_it(sandbox, tmp_path):
    corpus = Corpus(tmp_path)
    known = corpus.get("25d9c4")
    [norm] = known.case.program.nodes
    reader = Node(op="add", operands=(norm.results[0], norm.operands[0]), results=("sum",))
    case = graph(known.case.inputs, norm, reader).but(build=Build(pipeline="after-zero"))
    assert sandbox.judge(case, STOCK).symptom.kind == "crash"
    assert filed_under(sandbox, case, STOCK, corpus).id == known.id


def test_an_imported_crash_on_a_wrongly_inferred_shape_joins_that_entry(sandbox, tmp_path):
    bounds = {"axes": [1, 0], "begin": [1, 0], "end": [0, 0], "strides": [1, 1]}
    nothing = Node(op="strided_slice", operands=("x",), results=("a",), attrs=bounds)
    reader = Node(op="add", operands=("a", "y"), results=("b",))
    case = graph((tensor((1, 1)), tensor((0,), name="y")), nothing, reader)
    case = case.but(build=Build(opset=17))
    assert sandbox.judge(case, STOCK).symptom.kind == "crash"
    assert filed_under(sandbox, case, STOCK, Corpus(tmp_path)).id.endswith("d0aa9e")


def test_a_case_with_two_known_bugs_counts_under_both(sandbox, tmp_path):
    case = graph(
        (tensor((1, 1, 1), "float16"), tensor((), "float16", "y")),
        Node(op="adaptive_avg_pool1d", operands=("x",), results=("p",), attrs=POOL),
        Node(op="atan2", operands=("p", "y"), results=("q",)),
    )
    known = findings.known_in(Corpus(tmp_path))
    met = investigate(case, sandbox.judge(case, STOCK), STOCK, sandbox, known)
    assert {each.known_as[-6:] for each in met} == {"05e391", "e953eb"}


def test_a_silent_bug_that_a_known_fix_cures_is_told_without_reducing_it(sandbox, tmp_path):
    inputs = tensor((40,), "int8", "a"), tensor((44,), "int4", "b")
    case = Case(program=Staging(buffers=(Buffer(), Buffer())), inputs=inputs)
    [own] = found(sandbox, case, STOCK, Corpus(tmp_path))
    assert (own.finding.known_as[-6:], own.finding.nodes) == ("0ce69d", 2)


def uint8s(*lists):
    return tuple(tensor(values, "uint8", name) for values, name in zip(lists, "abc", strict=True))


@pytest.mark.parametrize(
    ("known", "case"),
    [
        ("11039e", chain(tensor([[-np.inf, -np.inf], [1, 2]]), ("max", SUM[1]))),
        ("567a4d", chain(tensor([[-np.inf] * 2]), ("argmax", {"axis": 1, "keepdims": False}))),
        (
            "3f2938",
            graph(
                uint8s([90, 3], [9, 9], [100, 20]),
                Node(op="multiply", operands=("a", "b"), results=("d",)),
                Node(op="less", operands=("d", "c"), results=("e",)),
            ),
        ),
        # An empty launch beside it is not to blame.
        (
            "fb9d7c",
            graph(
                (
                    *(tensor((2, 0), name=n).but(symbols=(None, "n")) for n in "xw"),
                    tensor((), name="y"),
                ),
                Node(op="linear", operands=("x", "w"), results=("p",), attrs={"out_dtype": None}),
                Node(op="less", operands=("p", "y"), results=("q",)),
            ),
        ),
        # A later store hides the undefined one, until a pass changes their order.
        ("3fbb94", Case(program=WRITE_BACK, inputs=(tensor((4,), name="a0"),))),
    ],
)
def test_a_known_bug_by_another_route_joins_its_entry(sandbox, tmp_path, known, case):
    assert filed_under(sandbox, case, STOCK, Corpus(tmp_path)).id.endswith(known)


@pytest.mark.skipif(not find_spec("torch"), reason="it needs torch")
def test_a_torch_call_is_not_taken_for_the_one_that_follows_it(sandbox, tmp_path):
    corpus = Corpus(tmp_path)
    case = corpus.get("5b8b22").case
    case = case.edited(calls=(*case.program.calls, "torch.add(y, 1)"))
    assert filed_under(sandbox, case, STOCK, corpus).id.endswith("5b8b22")


def test_a_patch_that_does_nothing_makes_no_known_bug_new(sandbox, tmp_path):
    corpus = Corpus(tmp_path)
    known = corpus.get("5289fb")
    setup = patched("pass").but(against=Baseline())
    assert filed_under(sandbox, known.case, setup, corpus).id == known.id


def test_a_new_bug_in_an_operator_that_has_an_entry_is_new_with_no_baseline(sandbox, tmp_path):
    """It negates the input of argmax, whose known bug needs an extreme value."""
    wrong = "relax.Call(call.op, [bb.emit(relax.op.negative(call.args[0]))], call.attrs)"
    setup = patched(in_legalisation(["argmax"], wrong))
    case = chain(tensor([[1, 5, 2]]), "abs", ("argmax", {"axis": 1, "keepdims": False}))
    entry = filed_under(sandbox, case, setup, Corpus(tmp_path))
    assert (entry.status, entry.blame.culprit) == ("new", "LegalizeOps (argmax)")
    assert entry.resembles.endswith("567a4d")
    assert "R.argmax" in entry.blame.excerpt.before


def test_a_known_message_is_a_new_bug_where_the_baseline_passes(sandbox, tmp_path):
    regression = next(each for each in REGRESSIONS.values() if each.crashes_like == "3a3395")
    corpus = Corpus(tmp_path)
    setup, case = QUICK.but(patches=(regression.patch,), against=Baseline()), regression.cases[0]
    entry = filed_under(sandbox, case, setup, corpus)
    assert (entry.status, entry.cause.change, bool(entry.resembles)) == ("new", "change.py", True)


def test_a_permuted_read_is_one_bug_in_any_order_and_scope(sandbox, tmp_path):
    buffers = Buffer(order="reversed"), Buffer(order="rotated", scope="shared.dyn")
    inputs = (tensor(list(range(-8, 8)), "int4"),)
    cases = [Case(program=Staging(buffers=(buffer,)), inputs=inputs) for buffer in buffers]
    ids = {filed_under(sandbox, case, STOCK, Corpus(tmp_path)).id[-6:] for case in cases}
    assert ids == {"de3b20"}


@pytest.mark.parametrize(
    ("bug", "expected", "cases"),
    [
        (
            "exp-off-by-a-thousandth",
            "wrong-result: imprecise values [code generation; made by {}]",
            [chain(tensor([1.5]), "silu"), chain(tensor([-1.5]), "abs", "sigmoid", opset=18)],
        ),
        (
            "dropped-barrier",
            "race: shared race [code generation; made by {}]",
            [
                chain(tensor((1, 65)), ("softmax", {"axis": 1})),
                chain(tensor((2, 200)), "abs", SUM),
            ],
        ),
    ],
)
def test_a_silent_bug_has_one_signature_whatever_led_to_it(sandbox, bug, expected, cases):
    setup = QUICK.but(patches=(patch(bug),), against=Baseline())
    assert {signature(sandbox, case, setup) for case in cases} == {expected.format(f"{bug}.py")}


def test_a_segfault_in_a_rule_is_blamed_on_the_rule(sandbox):
    setup = patched(in_rule("Reduction", "ctypes.string_at(0)"))
    assert signature(sandbox, chain(tensor((3, 8)), SUM), setup) == (
        "crash: SIGSEGV [dlight Reduction of sum]"
    )


def test_a_hang_is_cut_to_its_operator(sandbox, monkeypatch):
    setup = patched(in_cuda(r"\bfloorf\(", "lambda _: __import__('time').sleep(600)"))
    # The first kernel also builds NVRTC's header, which may outlast so short a limit.
    assert sandbox.judge(chain(tensor((2,)), "abs"), setup).verdict == "pass"
    monkeypatch.setattr(sandbox, "_time_limit", 0.8)
    case = chain(tensor((2,)), "floor", "abs", pipeline="fallback")
    expected = "hang: the compile stage does not end [unknown of floor]"
    assert signature(sandbox, case, setup) == expected


def test_a_failure_that_comes_and_goes_is_labelled_with_its_rate(sandbox):
    every_other = "calls.append(0); assert len(calls) % 2 == 0"
    setup = patched("calls = []" + in_rule("Fallback", every_other))
    assert found(sandbox, chain(tensor([1]), "negative"), setup)[0].finding.entry.flaky_rate == 0.5


def test_another_bug_met_on_the_way_is_kept(sandbox):
    case = chain(tensor((4, 0)), "negative")
    met = investigate(case, sandbox.judge(case, STOCK), STOCK, sandbox, Known())
    assert {each.entry.cause.fix for each in met} == {"empty_loops", "empty_launch"}


def test_a_scripts_reproducer_has_the_bound_that_made_the_finding(sandbox, tmp_path):
    dtype, wrong, allowed = "float64", 1e-13, 2e-16

    def off_by(error):
        return in_cuda(r"\] = (\(a(?:_ptr)?\[.*);", rf"r'] = (double)(\1) * (1 + {error});'")

    (tmp_path / "script.py").write_text(f"""
@T.prim_func(s_tir=True)
def main(a: T.Buffer((2,), "{dtype}"), b: T.Buffer((2,), "{dtype}")):
    for i in range(2):
        with T.sblock("b"):
            v = T.axis.spatial(2, i)
            b[v] = a[v] * T.exp(a[v])
""")
    order = readers.read(str(tmp_path / "script.py"), None, None, {}).content
    [case] = (each.case for each in sandbox.run_script(order, STOCK).programs)
    assert sandbox.judge(case, patched(off_by(allowed))).verdict == "pass"
    entry = found(sandbox, case, patched(off_by(wrong)))[0].store(Corpus(tmp_path / "corpus"))[1]
    folder = tmp_path / "corpus" / entry.id
    assert run_repro(folder, "-m", "fuzz.devices.sim") == 1
    (folder / "patch_1.py").write_text(off_by(allowed))
    assert run_repro(folder, "-m", "fuzz.devices.sim") == 0
