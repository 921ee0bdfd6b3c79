"""The interpreter passes only what it has seen to be right, and a run sends the rest on."""

import pytest

from benchmarks.bugs import SWAPPED, in_cuda, in_legalisation
from fuzz.campaign import tasks
from fuzz.sandbox.forms import forms_in
from generators.programs.graph.nodes import Node
from oracles.outcome import Setup
from tests.support import chain, graph, patched, tensor
from triage.corpus.store import Corpus

FAST = Setup(fast=True)
SUBTRACT = graph(
    (tensor((5,)), tensor((3, 5), name="y")),
    Node(op="subtract", operands=("x", "y"), results=("z",)),
)
WRONG_CUDA = patched(in_cuda(r"\] - ", "'] + '"))


def tried(sandbox, setup, index=1, proven=frozenset()):
    source = tasks.Source((), 1, 1, setup, fast=True, proven=proven)
    return tasks.try_case(sandbox, source, index, "graph", SUBTRACT)


def test_a_right_case_passes_with_no_nvrtc(sandbox):
    fast, whole = (sandbox.judge(SUBTRACT, setup) for setup in (FAST, Setup()))
    assert (fast.verdict, fast.route, fast.ptx.size) == ("pass", "interpreted", 0)
    assert (fast.compared, fast.launches, fast.forms) == (15, 1, whole.forms)
    assert whole.route == "asked"


def test_what_looks_wrong_is_judged_by_its_real_kernels(sandbox):
    setup = patched(in_legalisation(["subtract"], SWAPPED))
    outcome = sandbox.judge(SUBTRACT, setup.but(fast=True))
    assert (outcome.route, outcome.symptom.kind) == ("suspect", "wrong-result")
    assert outcome.ptx.size


@pytest.mark.parametrize(
    "known",
    ["5289fb", "e17ef6", "b64886", "81d1b0", "894c99", "262e3a", "25d9c4", "f37e00", "c3ed04"],
    ids=["overrun", "global", "shared", "unwritten", "empty", "host", "dtype", "error", "limit"],
)
def test_it_hides_no_kind_of_bug_that_lies_before_the_code_generator(sandbox, tmp_path, known):
    entry = Corpus(tmp_path).get(known)
    outcome = sandbox.judge(entry.case, entry.found_with.but(fast=True))
    assert outcome.shows(entry.symptom)


def test_a_schedules_error_is_reported_in_full(sandbox, tmp_path):
    entry = Corpus(tmp_path).get("b16cad")
    assert sandbox.judge(entry.case, FAST).symptom == entry.symptom


def test_a_long_computation_is_left_to_the_device(sandbox):
    case = chain(tensor((2, 9001)), ("sum", {"axis": [1], "keepdims": False}), pipeline="fallback")
    outcome = sandbox.judge(case, FAST)
    assert (outcome.verdict, outcome.route) == ("pass", "not modelled")


def test_a_new_form_goes_the_whole_way_until_it_has_passed_there(sandbox):
    first = tried(sandbox, Setup()).given(frozenset()).record
    assert (first.route, "arithmetic float" in first.proved) == ("new form", True)
    again = tried(sandbox, Setup(), proven=frozenset(first.proved))
    assert (again.record.route, again.sent_on) == ("interpreted", None)

    failed = tried(sandbox, WRONG_CUDA).given(frozenset()).record
    assert (failed.verdict, failed.proved) == ("finding", ())


def test_a_kernel_that_never_ran_proves_nothing(sandbox):
    case = chain(tensor((0, 4)).but(symbols=("n", None)), "floor")
    record = tasks.try_case(sandbox, tasks.Source((), 1, 1, Setup()), 0, "graph", case).record
    assert (record.verdict, record.proved) == ("pass", ())


def test_a_share_of_the_proven_forms_goes_the_whole_way_too(sandbox):
    proven = frozenset(sandbox.judge(SUBTRACT, WRONG_CUDA).forms)
    indices = range(2 * tasks.CASES_PER_FULL_TRIAL)
    verdicts = [tried(sandbox, WRONG_CUDA, n, proven).record.verdict for n in indices]
    assert verdicts.count("finding") == 2


def test_a_form_that_an_earlier_case_proves_meanwhile_counts_as_proven(sandbox):
    both = tried(sandbox, Setup())
    assert both.given(frozenset(both.outcome.forms)).record.route == "interpreted"


def kernel(line, kind="float", name="a"):
    source = f'extern "C" __global__ void main_kernel({kind}* __restrict__ {name}) {{\n{line}\n}}'
    return forms_in(source, "sm_75")


def test_forms_differ_by_types_and_operations_and_not_by_names_or_numbers():
    plain = kernel("a[0] = a[1] + 0x1p+0f/*1.0*/;")
    assert plain == kernel("b[7] = b[12] + 2.5e-01f;", name="b")
    assert kernel("a[0] = expf(a[1]);") - plain == {"expf"}
    assert {"arithmetic half", "sm_75 half"} <= kernel("a[0] = a[1] + a[2];", "half") - plain
