import sys
from typing import NamedTuple

import pytest

from fuzz import cli
from fuzz.campaign.tally import Tally
from tests.triage.reports import samples
from triage.corpus.store import Corpus


class Result(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def corpus(tmp_path, monkeypatch):
    """Empty, at ./corpus, over ./shipped."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("triage.corpus.folders.SHIPPED", tmp_path / "shipped")
    return Corpus(tmp_path / "corpus")


@pytest.fixture
def tvm_fuzz(corpus, monkeypatch, capsys):
    def command(*arguments):
        monkeypatch.setattr(sys, "argv", ["tvm-fuzz", *arguments])
        return Result(cli.exit_status(), *capsys.readouterr())

    return command


@pytest.fixture
def summarise(corpus):
    def summary(records, **settings):
        tally = Tally(samples.settings(corpus, **settings), corpus)
        for record in records:
            tally.add(record)
        return tally.summary(interrupted=False)

    return summary


@pytest.fixture
def night(corpus, summarise):
    """A run that hits an entry of every sort."""
    statuses = {"common": "open", "muted": "ignored", "fresh": "new", "back": "fixed"}
    for name, status in {**statuses, "unhit": "new"}.items():
        corpus.add(samples.entry(name, status=status), {})
    hits = [*["common"] * 10, "muted", "muted", "fresh", "back", "unstored"]
    records = samples.journal(*(f"signature of {name}" for name in hits))
    return summarise(records, known=("common", "muted", "back", "unhit"))


@pytest.fixture
def hostile_night(corpus, summarise):
    corpus.add(samples.hostile_entry(), {})
    records = samples.journal(samples.HOSTILE, f"other {samples.HOSTILE}", text=samples.HOSTILE)
    return summarise(records, text=samples.HOSTILE)
