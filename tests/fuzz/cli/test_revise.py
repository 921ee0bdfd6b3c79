"""`reduce` and `blame`, on an entry as a person might have left it."""

import signal
import subprocess
import time

import pytest

from fuzz.campaign import findings
from tests.commands import TVM_FUZZ, tvm_fuzz
from tests.support import STOCK, chain, json_lines, tensor
from triage.corpus.store import Corpus
from triage.matching import Known

CULPRIT = "the schedule primitives, seen in dlight Fallback (fuse)"


@pytest.fixture
def entry(sandbox, tmp_path):
    """The divide by zero: unreduced, unblamed, and with a note."""
    small = chain(tensor((2, 0)), "negative")
    found = findings.triage(sandbox, small, sandbox.judge(small, STOCK), STOCK, Known())[0]
    large = chain(tensor((6, 0)), "exp", "abs", "negative").explicit()
    edited = found.finding.entry.but(id="mine", status="open", note="seen", blame=None, case=large)
    return Corpus(tmp_path / "corpus", with_shipped=False).add(edited, {})[0]


def test_an_entry_is_reduced_then_blamed_and_keeps_what_a_person_wrote(entry, tmp_path):
    def stored():
        return Corpus(tmp_path / "corpus").get("mine")

    done = tvm_fuzz("blame", "mine", "--json", cwd=tmp_path)
    [line] = json_lines(done.stdout)
    assert (done.returncode, line["culprit"], line["llvm"]) == (0, CULPRIT, "pass")
    assert line["matrix"]["default"] == {"0": "same", "3": "same"}
    assert line["releases"] == {entry.evidence.tvm: "same"}
    assert stored().blame.fix == "empty_loops"

    done = tvm_fuzz("reduce", "mine", "--json", cwd=tmp_path)
    assert (done.returncode, json_lines(done.stdout)[0]["nodes"]) == (0, 1)
    assert stored().case.describe() == "negative(float32[2, 0])"
    assert (stored().status, stored().note, stored().signatures) == (
        "open",
        "seen",
        entry.signatures,
    )
    assert (tmp_path / "corpus/mine/repro.py").exists()


def test_an_entry_is_blamed_although_a_later_fix_repairs_it(entry, tmp_path):
    older = {"found_with": entry.found_with.but(fixes=True)}
    Corpus(tmp_path / "corpus").update("mine", lambda stored: stored.but(**older))
    done = tvm_fuzz("blame", "mine", "--json", cwd=tmp_path)
    assert (done.returncode, json_lines(done.stdout)[0]["culprit"]) == (0, CULPRIT)


# The reducer has found a smaller failing case by the time that this stops it.
STALLS = """
import pathlib, time, tvm
seen, compile_module = set(), tvm.compile
def stalling(mod, *arguments, **options):
    seen.add(str(mod))
    if len(seen) == 3:
        pathlib.Path({marker!r}).touch()
        time.sleep(600)
    return compile_module(mod, *arguments, **options)
tvm.compile = stalling
"""


def test_an_interrupted_reduction_keeps_its_best_so_far(entry, tmp_path):
    marker = tmp_path / "stalled"
    (tmp_path / "stalls.py").write_text(STALLS.format(marker=str(marker)))
    options = "--stock", "--patch", "stalls.py"
    with subprocess.Popen([TVM_FUZZ, "reduce", "mine", *options], cwd=tmp_path) as process:
        while not marker.exists() and process.poll() is None:
            time.sleep(0.1)
        process.send_signal(signal.SIGINT)
    stored = Corpus(tmp_path / "corpus").get("mine")
    assert (process.returncode, stored.note) == (130, "seen")
    assert len(stored.case.program.operators()) < len(entry.case.program.operators())
