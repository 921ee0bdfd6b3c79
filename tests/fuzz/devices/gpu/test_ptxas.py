"""A card that is wrong where the PTX is right. The pretend card's ptxas has the bugs."""

import os
import subprocess
import sys

import pytest

from benchmarks.bugs import in_cuda
from fuzz.campaign import findings
from fuzz.cli.replay import replay_entry
from generators.programs.graph.nodes import Node
from oracles.outcome import Setup
from tests.support import chain, graph, patched, tensor
from triage.corpus.store import Corpus
from triage.reports.issue import issue_markdown

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("hopper")]

GPU = Setup(device="gpu", fixes=False, quick=True)
MIN = ("min", {"axis": [0], "keepdims": False})


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return Corpus(tmp_path_factory.mktemp("corpus"), with_shipped=False)


def filed(sandbox, case, corpus):
    known = findings.known_in(corpus)
    [found] = findings.triage(sandbox, case, sandbox.judge(case, GPU), GPU, known, others=0)
    found.store(corpus)
    return corpus.matching(found.finding.signature)


@pytest.fixture(scope="module")
def entry(hopper, corpus):
    return filed(hopper, chain(tensor([3, -7, 5], "int32"), "negative", MIN), corpus)


def test_ptxas_is_blamed_and_not_tvm(hopper, entry, corpus):
    assert entry.blame.culprit == "ptxas"
    assert entry.signatures == ("wrong-result: wrong values [ptxas of min.s32, neg.s32]",)
    assert entry.architectures == {"sm_90": "same"}
    report = issue_markdown(entry, corpus.folders[entry.id])
    assert "not in TVM" in report
    assert "import tvm" not in report
    for setup in (GPU, GPU.simulated):
        assert replay_entry(hopper, entry, setup).change == "none"


def test_one_bug_of_ptxas_is_one_entry_and_another_is_another(hopper, entry, corpus):
    inputs = tensor([1], "int32"), tensor([4], "int32", "y")
    nodes = (
        Node(op="negative", operands=("x",), results=("n",)),
        Node(op="minimum", operands=("n", "y"), results=("m",)),
    )
    assert filed(hopper, graph(inputs, *nodes), corpus).id == entry.id
    other = filed(hopper, chain(tensor([4], "int64"), "abs"), corpus)
    assert (other.cause.step, other.cause.operator) == ("ptxas", "abs.s64")


@pytest.mark.parametrize(("bugs", "status"), [({"PRETEND_PTXAS_BUGS": "1"}, 1), ({}, 0)])
def test_the_reproducer_needs_no_tvm_and_follows_the_bug(pretend, entry, corpus, bugs, status):
    script = corpus.folders[entry.id] / "cuda_repro.py"
    assert "import tvm" not in script.read_text()
    variables = os.environ | pretend | bugs | {"PRETEND_ARCH": "90"}
    done = subprocess.run(
        [sys.executable, script], env=variables, cwd=script.parent, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout.splitlines()[:1]) == (status, ["-O0: right"]), done.stderr


@pytest.mark.parametrize(
    ("case", "setup", "step"),
    [
        (chain(tensor([4.0], "float64"), "abs"), GPU, "unknown"),
        (
            chain(tensor([-0.5]), "floor"),
            patched(in_cuda(r"\bfloorf\(", "'truncf('")).but(device="gpu"),
            "code generation",
        ),
    ],
    ids=["wrong at -O0 too", "wrong on the simulator too"],
)
def test_it_takes_both_experiments_to_blame_ptxas(hopper, case, setup, step):
    assert hopper.diagnose(case, hopper.judge(case, setup), setup).step.name == step
