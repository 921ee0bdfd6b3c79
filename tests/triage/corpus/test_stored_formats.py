"""What a release has stored opens in this one. The folders in `stored/` are never edited."""

import json

import pytest

from fuzz.campaign.folder import RunFolder
from fuzz.campaign.tally import Tally
from generators.case import Case
from tests.support import ROOT
from triage import files
from triage.corpus.store import Corpus
from triage.reports.issue import issue_markdown

pytestmark = pytest.mark.parametrize("stored", sorted((ROOT / "tests/stored").iterdir()))


def test_a_stored_corpus_opens_whole(stored):
    corpus = Corpus(stored / "corpus", with_shipped=False)
    assert sorted(corpus.entries) == sorted(path.name for path in (stored / "corpus").iterdir())
    for name, entry in corpus.entries.items():
        written = json.loads((corpus.folders[name] / "entry.json").read_text())
        assert (entry.status, entry.note) == (written["status"], written["note"])
        counted_under = {corpus.matching(signature).id for signature in written["signatures"]}
        assert counted_under == {written.get("merged_into") or name}
        assert written["title"] in issue_markdown(entry, corpus.folders[name])


def test_a_stored_run_adds_up_to_its_summary(stored):
    folder = RunFolder(stored / "run")
    tally = Tally(folder.settings(), Corpus(stored / "corpus"))
    for record in folder.records():
        tally.add(record)
    summary, again = folder.summary(), tally.summary(interrupted=False)
    assert (again.cases, again.verdicts) == (summary.cases, summary.verdicts)
    assert {row.id for row in again.findings} == {row.id for row in summary.findings}
    cases = [files.read_model(Case, path) for path in (stored / "run/cases").iterdir()]
    assert len(cases) == summary.verdicts["finding"]
