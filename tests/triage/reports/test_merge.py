"""`merge` makes one bug of two entries, and loses nothing."""

import json
from pathlib import Path

import pytest

from tests.triage.reports.samples import case, entry, journal
from triage.corpus.store import Corpus


@pytest.fixture(params=["corpus", "shipped"])
def three(request, corpus):
    home = Corpus(Path(request.param), with_shipped=False)
    for size, name in enumerate(["one", "two", "three"], 2):
        made = entry(name, status="open", note=f"about {name}", case=case(size))
        home.add(made, {"repro.py": name})


def stored():
    return Corpus(Path("corpus"))


def contents(folder="."):
    return {path: path.read_bytes() for path in Path(folder).rglob("[!.]*") if path.is_file()}


def listed(result):
    return [json.loads(line)["id"] for line in result.out.splitlines()]


def test_both_programs_and_notes_are_kept(three, tvm_fuzz):
    before, shipped = stored().entries, contents("shipped")
    assert listed(tvm_fuzz("merge", "one", "two", "--json")) == ["two"]
    one, two = stored().get("one"), stored().get("two")
    assert two.signatures == before["two"].signatures + before["one"].signatures
    assert two.note == "about two\n\nMerged from one, which was open. about one"
    assert (one.case, two.case) == (before["one"].case, before["two"].case)
    assert Path("corpus/one/repro.py").read_text() == "one"
    assert contents("shipped") == shipped
    assert listed(tvm_fuzz("list", "--json")) == ["two", "three"]
    assert "Merged" not in tvm_fuzz("report", "two").out
    assert listed(tvm_fuzz("list", "--json", "--status", "duplicate")) == ["one"]
    assert "Merged into two" in tvm_fuzz("show", "one").out


def test_several_are_merged_or_marked_at_once(three, tvm_fuzz):
    assert tvm_fuzz("mark", "one", "two", "fixed").out == "one: fixed\ntwo: fixed\n"
    assert listed(tvm_fuzz("merge", "one", "two", "three", "--json")) == ["three"]
    assert [stored().get(name).merged_into for name in ("one", "two")] == ["three"] * 2


@pytest.mark.parametrize("command", ["mark one nine fixed", "merge one three three"])
def test_one_bad_id_among_several_changes_nothing(three, tvm_fuzz, command):
    before = contents()
    assert (tvm_fuzz(*command.split()).status, contents()) == (2, before)


def test_hits_and_marks_go_to_the_last_survivor(three, tvm_fuzz, corpus, summarise):
    tvm_fuzz("merge", "one", "two")
    tvm_fuzz("merge", "two", "three")
    assert tvm_fuzz("mark", "one", "fixed").out == "three: fixed\n"
    vars(corpus).update(vars(stored()))
    [row] = summarise(journal("signature of one", "signature of three")).findings
    assert (row.id, row.count, row.regression) == ("three", 2, True)


@pytest.mark.parametrize(
    ("ids", "why"),
    [
        ("two two", "itself"),
        ("two one", "circle"),
        ("one three", "already"),
        ("two six", "no entry"),
    ],
)
def test_a_bad_merge_changes_nothing(three, tvm_fuzz, ids, why):
    tvm_fuzz("merge", "one", "two")
    before = contents()
    status, _, error = tvm_fuzz("merge", *ids.split())
    assert (status, why in error, contents()) == (2, True, before)


def test_merging_again_finishes_a_merge_that_was_cut_short(three, tvm_fuzz):
    half = stored().update("two", lambda two: two.absorbing(stored().get("one")))
    for _ in range(2):
        assert tvm_fuzz("merge", "one", "two").status == 0
        assert (stored().get("two"), stored().get("one").merged_into) == (half, "two")


def test_an_entry_that_is_written_afresh_stays_merged(three, tvm_fuzz):
    tvm_fuzz("merge", "one", "two")
    assert stored().update("one", lambda _: entry("one")).merged_into == "two"
