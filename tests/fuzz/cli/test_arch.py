"""`--arch`, and the architecture that a reproducer builds for."""

import pytest

from fuzz.campaign import findings
from tests.commands import simulated, tvm_fuzz
from tests.support import STOCK, json_lines
from triage.corpus.folders import SHIPPED
from triage.corpus.store import Corpus
from triage.reports.repro import Reproducer

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def corpus():
    return Corpus(SHIPPED)


def test_the_architectures_that_show_a_bug_are_found_by_trying_them(sandbox, corpus):
    def tried(name):
        return findings.with_architectures(sandbox, corpus.get(name).but(architectures={}), STOCK)

    assert tried("f82c4d").needed_architectures == ("sm_75", "sm_80", "sm_86")
    assert tried("f37e00").architectures == dict.fromkeys(["sm_75", "sm_80", "sm_90"], "same")


@pytest.mark.parametrize(
    ("name", "options", "status", "said"),
    [
        ("5289fb", [], 1, "Building for sm_90"),
        ("5289fb", ["--arch", "sm_80"], 125, "built for sm_80, which this sm_90 card cannot run"),
        ("f82c4d", [], 125, "shows on sm_75, sm_80, sm_86, and not on sm_89, sm_90"),
        ("928ddb", [], 1, "It needs no card.\nBuilding for sm_75"),
    ],
)
def test_a_reproducer_on_sm_90(corpus, tmp_path, name, options, status, said):
    script = tmp_path / "repro.py"
    script.write_text(Reproducer(corpus.get(name)).attachments()["repro.py"])
    done = simulated(script, *options, TVM_FUZZ_ARCH="sm_90")
    assert (done.returncode, said in done.stdout) == (status, True), done.stdout + done.stderr


def test_check_builds_for_the_architecture_that_is_asked_for(tmp_path):
    options = "f82c4d --stock --device sim --arch sm_90a --json"
    done = tvm_fuzz("check", *options.split(), cwd=tmp_path)
    assert [line["verdict"] for line in json_lines(done.stdout)] == ["pass"]


def test_a_run_builds_every_case_for_it_and_resumes_with_no_other(tmp_path):
    (tmp_path / "stop.py").write_text("import tvm\ntvm.compile = tvm.ir.assert_structural_equal")
    options = "--seed 1 --cases 3 --jobs 1 --device sim --no-reduce --out run --against none"
    tvm_fuzz("run", *options.split(), "--patch", "stop.py", "--arch", "sm_89", cwd=tmp_path)
    kept = [path.read_text() for path in (tmp_path / "run/cases").iterdir()]
    assert len(kept) == 3
    assert all('"arch": "sm_89"' in text for text in kept)
    done = tvm_fuzz("run", "--out", "run", "--resume", "--arch", "sm_75", cwd=tmp_path)
    assert (done.returncode, "another --arch" in done.stderr) == (2, True)
