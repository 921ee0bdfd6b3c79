from pathlib import Path
from xml.etree import ElementTree

import pytest

from fuzz.campaign.folder import RunFolder
from tests.support import PASSES
from tests.triage.reports import samples
from triage import files
from triage.corpus.replay import Replayed
from triage.reports.junit import replay_junit, run_junit
from triage.reports.summary import duration, headline, summary_blocks
from triage.reports.text import to_text


def results(xml):
    return {case.get("name"): case[0].tag for case in ElementTree.fromstring(xml).iter("testcase")}


def test_new_findings_are_grouped_by_the_part_of_tvm_at_fault(corpus, summarise):
    culprits = {"one": "dlight GEMV", "two": "importer (Pad)", "three": "dlight Fallback (fuse)"}
    for name, culprit in culprits.items():
        corpus.add(samples.entry(name, blame=samples.BLAME | {"culprit": culprit}), {})
    summary = summarise(samples.journal(*(f"signature of {name}" for name in culprits)))
    _, dlight, onnx = to_text(summary_blocks(summary)).split("New findings in ")
    assert dlight.startswith("dlight")
    assert ("three" in dlight, "two" in dlight, "two" in onnx) == (True, False, True)


def test_the_summary_names_the_setup_and_puts_news_first(night):
    text = " ".join(to_text(summary_blocks(night.but(pending=3, harness_errors=4))).split())
    assert text.startswith("4 harness errors, 1 regression, 1 new finding, 3 pending reductions")
    for part in [
        " Device 0.27.0 Fixes 1 Patches mine.py@",
        "Seed 77",
        "1 pass, 15 finding",
        "Ignored hits 2",
        "Untriaged entries 2",
    ]:
        assert part in text
    assert text.index("title of back") < text.index("title of fresh") < text.index("of common")
    assert "muted" not in text


@pytest.mark.parametrize(
    ("changes", "status"), [({}, 0), ({"pending": 1}, 1), ({"pending": 1, "harness_errors": 1}, 3)]
)
def test_the_exit_status_of_a_run_with_no_findings(summarise, changes, status):
    assert summarise(samples.journal()).but(**changes).exit_status == status


def test_a_quiet_run_says_so(summarise):
    summary = summarise(samples.journal())
    assert headline(summary) == "Nothing new in 1 case"
    assert set(results(run_junit(summary)).values()) == {"system-out"}


@pytest.mark.parametrize(
    ("seconds", "text"), [(0, "0s"), (59.7, "1m"), (75, "1m15s"), (3725, "1h2m")]
)
def test_durations(seconds, text):
    assert duration(seconds) == text


def test_a_run_fails_in_junit_where_it_needs_a_look(night):
    assert results(run_junit(night.but(pending=1, harness_errors=1))) == {
        "harness": "error",
        "reductions": "failure",
        "back": "failure",
        "fresh": "failure",
        "common": "skipped",
        "muted": "skipped",
    }


@pytest.mark.parametrize(
    ("verdict", "change", "result"),
    [
        ("finding", "none", "system-out"),
        ("pass", "now-passes", "system-out"),
        ("unsupported", "regression", "failure"),
        ("finding", "other-finding", "failure"),
        ("harness-error", "changed", "error"),
    ],
)
def test_a_replay_fails_in_junit_where_it_needs_a_look(verdict, change, result):
    outcome = PASSES.but(verdict=verdict, message=samples.HOSTILE, traceback=samples.HOSTILE)
    replayed = Replayed(
        id="a", title="", outcome=outcome, expected={"verdict": "pass"}, change=change, seconds=1
    )
    assert results(replay_junit([replayed])) == {"a": result}


def test_the_page_of_a_killed_run_comes_from_its_journal(corpus, tvm_fuzz, summarise):
    def page():
        assert tvm_fuzz("report", "--run", "run").status == 0
        return Path("report.html").read_text()

    corpus.add(samples.entry(), {})
    folder = RunFolder(Path("run"))
    folder.open(samples.settings(corpus))
    assert "Nothing new in 0 cases (interrupted)" in page()
    records = samples.journal("signature of overrun")
    for record in records:
        folder.append(record)
    with Path("run/journal.jsonl").open("a") as journal:
        journal.write('{"case": 2, "fam')
    assert "1 new finding in 2 cases (interrupted)" in page()
    # As if it had stopped, been resumed, and then been killed.
    folder.write("summary.json", files.to_json(summarise(records[:1])))
    assert "1 new finding in 2 cases (interrupted)" in page()
    folder.write("summary.json", files.to_json(summarise(records)))
    assert "<h1>1 new finding in 2 cases</h1>" in page()
