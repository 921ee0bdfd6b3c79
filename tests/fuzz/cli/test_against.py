"""A baseline tells what a change broke from what it mended."""

import pytest

from benchmarks.bugs import in_cuda
from fuzz.campaign.tasks import Source, try_cases
from fuzz.fixes.bundle import bundle
from oracles.outcome import Baseline
from tests.commands import tvm_fuzz
from tests.support import chain, json_lines, patched, tensor
from triage import files
from triage.matching import Known
from triage.pipeline import investigate

pytestmark = pytest.mark.slow

BREAKS = in_cuda(r"\bfloorf\(", "'truncf('")
MENDS = "\n" + bundle(["empty_launch", "empty_loops"])


def test_check_says_what_the_baseline_does_with_each_file(tmp_path):
    (tmp_path / "change.py").write_text(BREAKS + MENDS)
    cases = {"broken": chain(tensor([-0.5]), "floor"), "mended": chain(tensor((2, 0)), "negative")}
    for name, case in cases.items():
        (tmp_path / f"{name}.json").write_text(files.to_json(case))
    options = "--stock", "--patch", "change.py", "--json"
    broken, mended = json_lines(
        tvm_fuzz("check", "broken.json", "mended.json", *options, cwd=tmp_path).stdout
    )
    assert (broken["verdict"], broken["baseline"]) == ("finding", "pass")
    assert broken["signature"].endswith("made by change.py]")
    assert (mended["verdict"], "divide by zero" in mended["baseline"]) == ("pass", True)


def test_a_run_counts_what_the_change_has_mended(sandbox):
    setup = patched(MENDS).but(against=Baseline())
    source = Source(("zero-extent",), seed=1, scale=1, setup=setup)
    records = [tried.record for tried in try_cases(sandbox, source, range(0, 32, 4))]
    assert {record.verdict for record in records if record.mended} == {"pass"}
    assert not any(record.introduced for record in records)


def test_a_bug_of_the_baseline_in_the_same_case_does_not_hide_whose_the_failure_is(sandbox):
    source = "import tvm\ntvm.relax.transform.LegalizeOps = lambda *_: 1 / 0"
    setup, case = patched(source).but(against=Baseline()), chain(tensor((2, 0)), "negative")
    failure = sandbox.judge(case, setup)
    assert sandbox.judge(case, setup.baseline).symptom not in (None, failure.symptom)
    [finding] = investigate(case, failure, setup, sandbox, Known(), others=0)
    assert (finding.entry.change, finding.entry.baseline.verdict) == ("test.py", "pass")


def test_a_baseline_that_does_not_exist_is_bad_input(tmp_path):
    done = tvm_fuzz("run", "--against", "yesterday", cwd=tmp_path)
    assert (done.returncode, "--against yesterday is neither" in done.stderr) == (2, True)
