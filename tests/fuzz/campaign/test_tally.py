import pytest

from fuzz.campaign.tally import Tally
from tests.triage.reports import samples
from triage.corpus.runs import CaseRecord, TriageRecord
from triage.corpus.store import Corpus
from triage.reports.markdown import to_markdown
from triage.reports.summary import summary_blocks


@pytest.fixture
def tally(tmp_path):
    corpus = Corpus(tmp_path, with_shipped=False)
    return Tally(samples.settings(corpus), corpus)


@pytest.mark.parametrize("silent", [False, True])
def test_a_failure_counts_under_what_triage_says_and_never_by_its_message(tally, silent):
    fields = {"symptom": "crash: known", "silent": silent, "chosen": True}
    tally.add(CaseRecord(case=0, family="graph", verdict="finding", **fields))
    assert (tally.hits, [*tally.pending]) == ({}, [0])
    tally.add(TriageRecord(triaged=0, signatures=("crash: own", "crash: other")))
    counts = {signature: hits.count for signature, hits in tally.hits.items()}
    assert (counts, tally.pending) == ({"crash: own": 1, "crash: other": 1}, {})


@pytest.mark.parametrize(
    ("device", "judged", "lacking", "disputed", "warns"),
    [
        ("gpu", 90, 5, 0, False),
        ("gpu", 20, 3, 2, True),
        ("gpu", 0, 4, 0, False),
        ("sim", 0, 9, 0, False),
    ],
)
def test_the_summary_counts_what_cupy_judged(tally, device, judged, lacking, disputed, warns):
    records = [
        *[{"verdict": "pass", "judged_by": ("numpy", "cupy")}] * judged,
        *[{"verdict": "pass", "judged_by": ("numpy",)}] * lacking,
        *[{"verdict": "inconclusive", "reason": "numpy and cupy disagree"}] * disputed,
    ]
    for index, fields in enumerate(records):
        tally.add(CaseRecord(case=index, family="graph", device=device, **fields))
    text = to_markdown(summary_blocks(tally.summary(interrupted=False)))
    assert (f"cupy {judged}" in text, "cupy failed" in text) == (judged > 0, warns)


def test_the_summary_says_how_many_cases_took_the_quick_route(tally):
    for quick in (True, True, False):
        tally.add(CaseRecord(case=tally.cases, family="graph", verdict="pass", quick=quick))
    text = to_markdown(summary_blocks(tally.summary(interrupted=False)))
    assert any("Quick route" in line and "2 cases" in line for line in text.splitlines())
