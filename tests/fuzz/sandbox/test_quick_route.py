"""The quick route runs the same kernels as TVM's own, and only TVM's own makes a finding."""

import pytest

from benchmarks.bugs import in_cuda
from fuzz.campaign import tasks
from fuzz.sandbox.forms import forms_in
from generators.programs.graph.nodes import Node
from oracles.outcome import Setup
from tests.support import QUICK, chain, graph, patched, showing, tensor
from triage.corpus.store import Corpus

SUBTRACT = graph(
    (tensor((5,)), tensor((3, 5), name="y")),
    Node(op="subtract", operands=("x", "y"), results=("z",)),
)


def tried(sandbox, setup, index=1):
    source = tasks.Source((), 1, 1, setup, quick=True)
    return tasks.try_case(sandbox, source, index, "graph", SUBTRACT)


def after_the_kernel(line):
    return patched(in_cuda(r"\Z", repr(line)))


@pytest.mark.parametrize("dtype", ["float32", "float16", "int64"])
def test_both_routes_run_the_same_instructions(sandbox, dtype):
    case = chain(tensor((3, 70), dtype), ("sum", {"axis": [1], "keepdims": False}))
    real_headers = after_the_kernel("// CCCL_VERSION").patches
    quick, own = (sandbox.judge(case, setup) for setup in (QUICK, Setup(patches=real_headers)))
    assert (quick.verdict, quick.compared, quick.launches) == ("pass", 3, own.launches)
    assert quick.ptx.instructions == own.ptx.instructions != ()


def test_a_bug_in_the_code_generator_is_found_in_every_case(sandbox):
    wrong = patched(in_cuda(r"\] - ", "'] + '"))
    outcomes = [tried(sandbox, wrong, index).outcome for index in range(3)]
    assert [each.symptom.kind for each in outcomes] == ["wrong-result"] * 3
    assert [each.route for each in outcomes] == ["own", "confirmed", "confirmed"]


def test_one_case_in_sixteen_meets_the_real_headers(sandbox):
    clash = after_the_kernel("int CCCL_VERSION;")
    verdicts = [tried(sandbox, clash, n).record.verdict for n in (15, 16, 17, 32)]
    assert verdicts == ["pass", "finding", "pass", "finding"]


def test_a_source_that_needs_the_real_headers_gets_them(sandbox):
    needy = after_the_kernel("static_assert(cuda::std::is_signed<int>::value);")
    record = tried(sandbox, needy).record
    assert (record.verdict, record.quick) == ("pass", True)


@pytest.mark.parametrize("broken", ["None", "lambda *given, **more: os.abort()"])
def test_a_failure_of_the_quick_route_alone_is_no_finding(sandbox, broken):
    record = tried(sandbox, patched(f"import os, tvm_ffi\ntvm_ffi.load_module = {broken}")).record
    assert (record.verdict, record.quick) == ("pass", False)


@pytest.mark.parametrize(
    "known",
    ["5289fb", "e17ef6", "81d1b0", "894c99", "262e3a", "c3ed04", "488bcd", "b16cad"],
    ids=["overrun", "race", "unwritten", "empty", "host", "limit", "powf", "schedule"],
)
def test_it_hides_no_kind_of_bug(sandbox, tmp_path, known):
    entry = Corpus(tmp_path).get(known)
    assert sandbox.judge(entry.case, showing(entry).but(quick=True)).shows(entry.symptom)


def kernel(line, kind="float", name="a"):
    source = f'extern "C" __global__ void main_kernel({kind}* __restrict__ {name}) {{\n{line}\n}}'
    return forms_in(source, "sm_75")


def test_forms_differ_by_types_and_operations_and_not_by_names_or_numbers():
    plain = kernel("a[0] = a[1] + 0x1p+0f/*1.0*/;")
    assert plain == kernel("b[7] = b[12] + 2.5e-01f;", name="b")
    assert kernel("a[0] = expf(a[1]);") - plain == {"expf"}
    assert {"arithmetic half", "sm_75 half"} <= kernel("a[0] = a[1] + a[2];", "half") - plain
