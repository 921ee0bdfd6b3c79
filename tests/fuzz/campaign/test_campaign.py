"""Campaigns as real processes, disturbed in every way that a night can."""

import contextlib
import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import psutil
import pytest

from benchmarks.bugs import in_cuda
from tests.commands import TVM_FUZZ, tvm_fuzz
from tests.support import json_lines

CASES = 12
# Refuses every kernel that takes 8-bit or 16-bit integers: a new bug that is quick to reduce.
BUG = in_cuda(r"((?:char|short)\* __restrict__.*\{)", r"r'\1 no_such_type x;'")
RUN = ["run", "--family", "sub-byte", "--seed", "1", "--patch", "bug.py", "--out", "run", "--json"]
WHOLE = [*RUN, "--cases", str(CASES)]

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("campaign")]


def prepared(folder):
    (folder / "bug.py").write_text(BUG)
    return folder


def journal(folder):
    path = folder / "run/journal.jsonl"
    return json_lines(path.read_text().rpartition("\n")[0]) if path.exists() else []


def result(folder, stdout):
    cases = [(r["case"], r["verdict"], r.get("symptom")) for r in journal(folder) if "case" in r]
    rows = json_lines(stdout)[-1]["findings"]
    return cases, {row["signature"]: (row["count"], row["new"], row["first_case"]) for row in rows}


@contextlib.contextmanager
def started(folder, *arguments):
    (folder / "tmp").mkdir(exist_ok=True)
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    environment = os.environ | {"TMPDIR": str(folder / "tmp")}
    with subprocess.Popen(
        [TVM_FUZZ, *arguments], cwd=folder, env=environment, **options
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition):
    deadline = time.monotonic() + 240
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def sandboxes(folder):
    """The servers and workers of the run in this folder."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            is_sandbox = b"fuzz.sandbox.server" in (process / "cmdline").read_bytes()
            if is_sandbox and (process / "cwd").readlink() == folder:
                found.append(int(process.name))
    return found


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    folder = prepared(tmp_path_factory.mktemp("undisturbed"))
    done = tvm_fuzz(*WHOLE, "--jobs", 1, cwd=folder)
    assert done.returncode == 1, done.stderr
    return folder, done.stdout


def test_a_run_stores_each_new_bug_once_and_fills_its_folder(undisturbed):
    folder, stdout = undisturbed
    [summary] = json_lines(stdout)
    assert summary["cases"] == sum(summary["verdicts"].values()) == CASES
    assert summary["harness_errors"] == 0
    [new] = [row for row in summary["findings"] if row["new"]]
    assert "no_such_type" in new["signature"]
    assert any(row["count"] > 1 for row in summary["findings"])
    assert [path.parent.name for path in folder.glob("corpus/*/repro.py")] == [new["id"]]
    written = {path.name for path in (folder / "run").iterdir()}
    assert written >= {"run.json", "summary.json", "summary.md", "junit.xml", "report.html"}


def test_any_case_of_a_run_can_be_had_again(undisturbed):
    folder, _ = undisturbed
    kept = min((folder / "run/cases").iterdir())
    before = json.loads(kept.read_text())
    kept.unlink()
    assert json.loads(tvm_fuzz("case", "run", kept.stem, cwd=folder).stdout) == before
    passed = next(each["case"] for each in journal(folder) if each.get("verdict") == "pass")
    done = tvm_fuzz("check", "--fixes", f"run/cases/{passed}.json", "--json", cwd=folder)
    assert json_lines(done.stdout)[0]["verdict"] == "pass"
    beyond = tvm_fuzz("case", "run", CASES, cwd=folder)
    assert (beyond.returncode, f"has no case {CASES}" in beyond.stderr) == (2, True)


def kill_one(folder, *, server):
    """Whether it killed a server, or a worker, of the run in this folder."""
    running = sandboxes(folder)
    for pid in running:
        with contextlib.suppress(psutil.NoSuchProcess):
            process = psutil.Process(pid)
            if (process.ppid() not in running) == server:
                process.kill()
                return True
    return False


def test_killing_sandboxes_and_the_run_itself_at_any_moment_changes_nothing(undisturbed, tmp_path):
    with started(prepared(tmp_path), *WHOLE, "--jobs", "2") as process:
        for lines, server in (1, False), (3, True):
            wait_until(lambda: len(journal(tmp_path)) >= lines)  # noqa: B023
            wait_until(lambda: kill_one(tmp_path, server=server) or process.poll() is not None)  # noqa: B023
        wait_until(lambda: len(journal(tmp_path)) >= 6)
        assert process.poll() is None, "the run ended before the kill"
    wait_until(lambda: not sandboxes(tmp_path))
    # As it reads its folder, as its sandbox starts, and as that begins to work.
    for seconds in 0.8, 2, 4:
        with started(tmp_path, *WHOLE, "--jobs", "1", "--resume"):
            time.sleep(seconds)
        wait_until(lambda: not sandboxes(tmp_path))
    with (tmp_path / "run/journal.jsonl").open("a") as torn:
        torn.write('{"case": 9')
    done = tvm_fuzz("run", "--resume", "--out", "run", "--jobs", 1, "--json", cwd=tmp_path)
    assert done.returncode == 1
    assert result(tmp_path, done.stdout) == result(*undisturbed)


@pytest.fixture(scope="module")
def stopped(tmp_path_factory):
    """A night's folder and summary, after it was stopped at its first failure."""
    folder = tmp_path_factory.mktemp("stopped")
    (folder / "bug.py").write_text(in_cuda(r"\) \{", "') { no_such_type x;'", count=1))
    with started(folder, *RUN, "--jobs", "1", "--time", "8h") as process:
        wait_until(lambda: any("no_such_type" in r.get("symptom", "") for r in journal(folder)))
        process.terminate()
        [summary] = json_lines(process.communicate()[0])
    assert (process.returncode, summary["interrupted"], sandboxes(folder)) == (1, True, [])
    return folder, summary


def test_a_stopped_run_leaves_its_unreduced_failures_to_the_next_like_it(stopped, tmp_path):
    shutil.copytree(stopped[0], tmp_path, dirs_exist_ok=True)
    assert stopped[1]["pending"] > 0
    later = "run --family zero-extent --seed 1 --cases 1 --jobs 1 --patch bug.py --json"
    done = tvm_fuzz(*later.split(), cwd=tmp_path)
    [summary] = json_lines(done.stdout)
    assert any("no_such_type" in row["signature"] for row in summary["findings"] if row["new"])
    assert not list(tmp_path.glob("corpus/.pending/*"))


def test_the_end_of_a_night_is_kept_for_what_waits(stopped, tmp_path):
    folder, before = stopped
    records = journal(shutil.copytree(folder, tmp_path, dirs_exist_ok=True))
    records[-1]["elapsed_s"] = 8 * 3600 - 590
    (tmp_path / "run/journal.jsonl").write_text("".join(f"{json.dumps(r)}\n" for r in records))

    resume = "--resume", "--jobs", 1, "--corpus", "corpus"
    [after] = json_lines(tvm_fuzz(*RUN, *resume, cwd=tmp_path).stdout)
    assert before["pending"] > after["pending"] == 0
    assert (after["cases"], after["interrupted"]) == (before["cases"], False)


def test_full_gives_every_case_the_route_of_tvm_itself(tmp_path):
    def summary(*options):
        run = "run", "--family", "sub-byte", "--seed", 1, "--cases", 8, "--jobs", 1, "--json"
        return json_lines(tvm_fuzz(*run, "--no-reduce", *options, cwd=tmp_path).stdout)[0]

    usual, full = summary("--out", "usual"), summary("--out", "full", "--full")
    assert usual["quick"] > full["quick"] == 0
    assert usual["verdicts"] == full["verdicts"]


def test_a_run_does_not_resume_without_the_bugs_that_it_stored(undisturbed, tmp_path):
    folder, _ = undisturbed
    done = tvm_fuzz("run", "--resume", "--out", "run", "--corpus", tmp_path, cwd=folder)
    assert done.returncode == 2
    assert "If the corpus was moved" in done.stderr
