"""What goes wrong around a run in a real night."""

import json
import os
import shutil
import signal
import subprocess
import sys

import pytest

from fuzz.sandbox.client import Sandbox
from fuzz.scratch import Scratch
from fuzz.stored_code import runnable
from generators.programs.script import WholeScript
from tests.commands import TVM_FUZZ, tvm_fuzz
from tests.fuzz.campaign.test_campaign import journal, wait_until
from tests.support import STOCK, chain, patched, tensor
from triage import files
from triage.corpus.entry import Seen
from triage.corpus.store import Corpus
from triage.errors import BrokenEnvironment
from triage.matching import Known
from triage.pipeline import identify, investigate
from triage.reports.page import page_html

CASE = chain(tensor((3,)), "negative")
RUN = [TVM_FUZZ, "run", "--family", "target-attrs", "--no-reduce", "--jobs", "1", "--out", "run"]


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGHUP, None])
def test_a_run_whose_reader_has_gone_keeps_its_summary(tmp_path, number):
    """A hang-up ends `tee` too. With no signal, the pipe alone has closed."""
    budget = ["--time", "10m"] if number else ["--cases", "2"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    pipes["preexec_fn"] = lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL)
    with subprocess.Popen([*RUN, "--seed", "1", *budget], cwd=tmp_path, **pipes) as process:
        wait_until(lambda: journal(tmp_path))
        process.stdout.close()
        if number:
            process.send_signal(number)
    assert process.returncode == (0 if number else 141)
    assert json.loads((tmp_path / "run/summary.json").read_text())["cases"] > 0


def test_a_closed_pipe_is_no_finding(tmp_path):
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([TVM_FUZZ, "list"], cwd=tmp_path, stdout=writing, check=False)
    os.close(writing)
    assert done.returncode == 141


@pytest.mark.slow
def test_a_sandbox_outlives_the_cleaning_of_its_folder(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "tmp"))
    with Sandbox() as sandbox:
        assert sandbox.judge(CASE, STOCK).verdict == "pass"
        shutil.rmtree(tmp_path / "tmp")
        assert sandbox.judge(chain(tensor((3,), "float16"), "exp"), STOCK).verdict == "pass"


def test_a_full_disk_is_no_finding(sandbox):
    source = "import tvm\ntvm.compile = lambda *_: open('/dev/full', 'wb', 0).write(b'x')"
    with pytest.raises(BrokenEnvironment, match="no space left"):
        sandbox.judge(CASE, patched(source))


def test_a_lack_of_memory_is_no_finding(sandbox):
    source = "import tvm\ntvm.compile = lambda *_: bytearray(2**40)"
    assert sandbox.judge(CASE, patched(source)).verdict == "inconclusive"


def test_a_failure_that_never_repeats_has_no_entry(sandbox):
    failure = sandbox.judge(CASE, patched("import tvm\ntvm.compile = lambda *_: 1 / 0"))
    assert failure.symptom
    assert investigate(CASE, failure, STOCK, sandbox, Known()) == []


def test_what_a_killed_process_left_is_swept_and_what_is_in_use_is_not(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with Scratch() as used:
        killed = "import os; from fuzz.scratch import Scratch; Scratch(); os.kill(os.getpid(), 9)"
        variables = os.environ | {"TMPDIR": str(tmp_path)}
        subprocess.run([sys.executable, "-c", killed], env=variables, check=False)
        assert len([*tmp_path.iterdir()]) == 2
        with Scratch() as new:
            assert {*tmp_path.iterdir()} == {used, new}


def test_code_in_a_corpus_is_announced_or_skipped(tmp_path, capsys):
    corpus = Corpus(tmp_path)
    shipped = corpus.get("f37e00")
    case = shipped.case.but(program=WholeScript(text="pass"))
    corpus.add(shipped.but(id="mine", signatures=("mine",), case=case), {})
    entries = [shipped, corpus.get("mine")]
    assert runnable(entries, corpus, skip=False) == entries
    assert capsys.readouterr().err.startswith("about to run a script from")
    assert runnable(entries, corpus, skip=True) == [shipped]


def test_an_entry_that_holds_a_script_is_matched_by_its_record_and_never_run(tmp_path, sandbox):
    setup = patched("import tvm\ntvm.compile = lambda *_: 1 / 0")
    failure = sandbox.judge(CASE, setup)
    script = WholeScript(text=f"open({str(tmp_path / 'ran')!r}, 'w')")
    entry = Corpus(tmp_path).get("f37e00").but(id="mine", evidence=failure, cause=None, outcomes=())
    cause = investigate(CASE, failure, setup, sandbox, Known())[0].entry.cause
    entry = entry.but(cause=cause)
    code = CASE.but(program=script, inputs=())
    for each in (entry.but(case=code), entry.but(case=CASE, nearest_pass=code)):
        recorded = each.having_seen(Seen.of(failure, setup))
        assert identify(CASE, failure, setup, sandbox, Known([each])).known_as == ""
        assert identify(CASE, failure, setup, sandbox, Known([recorded])).known_as == "mine"
    assert not (tmp_path / "ran").exists()


def test_a_runs_page_shows_the_code_of_entries_and_runs_none(tmp_path):
    shipped, corpus = Corpus(tmp_path / "none"), Corpus(tmp_path / "corpus", with_shipped=False)
    code = f"open({str(tmp_path / 'ran')!r}, 'w')"
    edits = {"indices": {"expressions": (code,)}, "torch": {"calls": (code,)}}
    by_kind = {e.case.program.type: e for e in shipped.entries.values() if e.case.program.is_code}
    assert edits.keys() <= by_kind.keys()
    for kind, entry in by_kind.items():
        case = entry.case.edited(**edits.get(kind, {"text": code}))
        corpus.add(entry.but(case=case, nearest_pass=case, cause=None), {})
    assert page_html(Corpus(corpus.folder, with_shipped=False), None).count("/ran") >= len(edits)
    assert not (tmp_path / "ran").exists()


def test_a_folder_with_other_files_is_no_place_for_a_run(tmp_path):
    (tmp_path / "run").mkdir()
    (tmp_path / "run/summary.md").write_text("mine")
    for resume in ([], ["--resume"]):
        done = tvm_fuzz(*RUN[1:], "--cases", 1, *resume, cwd=tmp_path)
        assert (done.returncode, "other files, such as summary.md" in done.stderr) == (2, True)
    assert [path.read_text() for path in (tmp_path / "run").iterdir()] == ["mine"]


@pytest.mark.slow
def test_a_run_sweeps_what_killed_writers_have_left(tmp_path):
    corpus = Corpus(tmp_path / "corpus")
    entry = corpus.folders[corpus.update(corpus.get("f37e00").id, lambda e: e).id]
    targets = [entry / "entry.json", corpus.folder / ".pending/1.json", tmp_path / "run/run.json"]
    killed = (
        "import os, pathlib, sys; from triage import files\n"
        "os.fsync = lambda _: os.kill(os.getpid(), 9)\n"
        "files.write_atomically(pathlib.Path(sys.argv[1]), 'half')"
    )
    for target in [*targets, files.scratch_beside(corpus.folder / "new-entry") / "repro.py"]:
        target.parent.mkdir(exist_ok=True)
        subprocess.run([sys.executable, "-c", killed, target], check=False)
    assert len([*tmp_path.rglob("*.tmp")]) == 5
    done = tvm_fuzz(*RUN[1:], "--seed", 1, "--cases", 1, cwd=tmp_path)
    assert (done.returncode, [*tmp_path.rglob("*.tmp")]) == (0, []), done.stderr
