"""`reduce` and `blame`, on an entry as a person might have left it."""

import pytest

from fuzz.campaign import findings
from tests.support import STOCK, chain, json_lines, tensor, tvm_fuzz
from triage.corpus.store import Corpus
from triage.dedup.matching import Known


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
    assert (done.returncode, line["culprit"], line["llvm"]) == (0, "dlight Fallback (fuse)", "pass")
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
