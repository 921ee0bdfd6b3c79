import json
import re
import resource
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from oracles.outcome import Outcome, Setup, Symptom
from tests.support import PASSES, ROOT, STOCK, chain, tensor
from triage import files
from triage.corpus.code import has_foreign_code
from triage.corpus.entry import Entry, Seen
from triage.corpus.folders import SHIPPED
from triage.corpus.replay import replayed
from triage.corpus.store import Corpus
from triage.errors import BadInput, BrokenEnvironment

FAILS = Outcome(
    verdict="finding", symptom=Symptom(kind="crash", stage="compile", message="a"), tvm="1"
)
FAILS_OTHERWISE = FAILS.but(symptom=FAILS.symptom.but(message="b"))
DECLINES = Outcome(verdict="unsupported", tvm="1")


def entry(name="bug", **fields):
    case = chain(tensor([np.nan, -np.inf, 0.1]), "negative")
    return Entry(
        id=name,
        title="t",
        signatures=(name,),
        evidence=FAILS,
        found_with=STOCK,
        case=case,
        **fields,
    )


def own(folder):
    return Corpus(folder, with_shipped=False)


def test_an_entry_comes_back_as_it_was_stored(tmp_path):
    own(tmp_path).add(entry(), {"repro.py": "pass"})
    assert files.to_json(own(tmp_path).get("bu")) == files.to_json(entry())
    np.testing.assert_array_equal(
        own(tmp_path).get("bug").case.feeds()[0]["x"], np.float32([np.nan, -np.inf, 0.1])
    )


def test_writers_that_race_store_a_signature_once(tmp_path):
    writers = [own(tmp_path) for _ in range(8)]
    with ThreadPoolExecutor(8) as threads:
        added = list(threads.map(lambda corpus: corpus.add(entry(), {})[1], writers))
    assert sum(added) == 1
    assert list(own(tmp_path).entries) == ["bug"]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: b"\xef\xbb\xbf" + text.encode(),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-16"),
        lambda text: json.dumps(json.loads(text), sort_keys=True).encode(),
    ],
)
def test_an_entry_saved_by_an_editor_reads_the_same(tmp_path, save):
    own(tmp_path).add(entry(), {})
    path = tmp_path / "bug/entry.json"
    path.write_bytes(save(path.read_text()))
    assert files.to_json(own(tmp_path).get("bug")) == files.to_json(entry())


@pytest.mark.parametrize(
    ("text", "cause"),
    [("{", "not valid JSON"), ("", "empty"), ('{"format": 99}', "newer"), ("[" * 999, "nested")],
)
def test_a_damaged_entry_is_named_kept_and_harms_no_other(tmp_path, text, cause):
    for name in ("bad", "good"):
        own(tmp_path).add(entry(name), {})
    (tmp_path / "bad/entry.json").write_text(text)
    corpus = own(tmp_path)
    assert list(corpus.entries) == ["good"]
    with pytest.raises(BadInput, match=cause):
        corpus.get("bad")
    assert corpus.add(entry("bad"), {})[0].id == "bad-2"
    assert (tmp_path / "bad/entry.json").read_text() == text


def test_a_write_that_finds_no_room_leaves_the_corpus_as_it_was(tmp_path):
    corpus = own(tmp_path)
    corpus.add(entry(), {})
    before = {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        with pytest.raises(BrokenEnvironment, match="cannot write the corpus"):
            corpus.add(entry("second"), {})
        with pytest.raises(BrokenEnvironment, match="cannot write the corpus"):
            corpus.update("bug", lambda stored: stored.but(status="open"))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")} == before


def test_changing_a_shipped_entry_makes_an_overriding_copy(tmp_path):
    name = min(own(SHIPPED).entries)
    Corpus(tmp_path).update(name, lambda stored: stored.but(note="mine"))
    assert Corpus(tmp_path).get(name).note == "mine"
    assert (tmp_path / name / "repro.py").exists()
    assert own(SHIPPED).get(name).note != "mine"


def test_the_shipped_corpus_is_whole_and_names_no_machine():
    corpus = own(SHIPPED)
    assert corpus.entries
    assert not corpus.damaged
    own_bugs = [each for each in corpus.entries.values() if not each.merged_into]
    signatures = [signature for each in own_bugs for signature in each.signatures]
    assert len(signatures) == len(set(signatures))
    for folder in corpus.folders.values():
        for name in ("entry.json", "repro.py"):
            assert not re.search(
                r"/(home|root|tmp|work|usr)/|site-packages", (folder / name).read_text()
            )


def test_a_race_behind_stored_wrong_values_is_no_alarm():
    wrong, race = (
        FAILS.but(symptom=Symptom(kind=kind, stage="run", message=message, silent=True))
        for kind, message in [("wrong-result", "wrong values"), ("race", "global write-write race")]
    )
    assert replayed(entry().but(evidence=wrong), race, Setup(), 0).change == "changed"


@pytest.mark.parametrize(
    ("status", "recorded", "now", "change"),
    [
        ("open", FAILS, FAILS, "none"),
        ("open", FAILS, PASSES, "now-passes"),
        ("open", FAILS, DECLINES, "changed"),
        ("open", FAILS, FAILS_OTHERWISE, "other-finding"),
        ("open", PASSES, FAILS, "regression"),
        ("open", PASSES, DECLINES, "regression"),
        ("open", None, FAILS, "none"),
        ("fixed", None, FAILS, "regression"),
        ("fixed", FAILS, FAILS, "none"),
    ],
)
def test_replay_holds_an_entry_to_its_record_else_its_status(status, recorded, now, change):
    outcomes = (Seen.of(recorded, Setup()),) if recorded else ()
    assert replayed(entry(status=status, outcomes=outcomes), now, Setup(), 0).change == change


@pytest.mark.parametrize(
    ("status", "recorded", "change"),
    [("open", PASSES, "regression"), ("open", FAILS, "none"), ("fixed", FAILS, "regression")],
)
def test_a_changed_tvm_is_held_to_the_record_of_the_release_before_it(status, recorded, change):
    bug = entry(status=status, outcomes=(Seen.of(recorded, STOCK),))
    assert replayed(bug, FAILS.but(tvm="1@edited"), STOCK, 0, before="1").change == change


def test_a_symptom_that_another_release_has_shown_is_no_other_finding():
    outcomes = Seen.of(FAILS, Setup()), Seen.of(FAILS_OTHERWISE.but(tvm="2"), Setup())
    assert replayed(entry(outcomes=outcomes), FAILS_OTHERWISE, Setup(), 0).change == "changed"


def test_a_stock_record_stands_in_for_the_fixed_path_but_not_the_reverse():
    old_bug = entry(status="fixed", outcomes=(Seen.of(FAILS, STOCK),))
    assert replayed(old_bug, FAILS, Setup(), 0).change == "none"
    cured = entry(outcomes=(Seen.of(PASSES, Setup()),))
    assert replayed(cured, FAILS, STOCK, 0).change == "none"


@pytest.mark.parametrize(("status", "change"), [("open", "none"), ("fixed", "regression")])
def test_a_lucky_pass_of_a_flaky_bug_makes_no_regression(status, change):
    flaky = entry(status=status, flaky_rate=0.4)
    lucky = Seen.of(PASSES, Setup())
    assert replayed(flaky.having_seen(lucky), flaky.evidence, Setup(), 0).change == change


def test_the_switches_of_blames_experiments_are_read_and_never_written(tmp_path):
    stored = ROOT / "tests/stored/format-1/corpus"
    folder = shutil.copytree(stored, tmp_path / "corpus")
    name = min(own(folder).entries)
    old = json.loads((folder / name / "entry.json").read_text())
    assert "without_passes" in old["found_with"]

    own(folder).update(name, lambda each: each.but(note="mine"))
    new = json.loads((folder / name / "entry.json").read_text())
    assert set(new["found_with"]) == {"tvm", "fixes", "patches", "device", "against"}
    assert (old["format"], new["format"], new["case"]) == (1, 3, old["case"])
    assert own(folder).get(name) == own(stored).get(name).but(note="mine")


def test_no_shipped_entry_counts_as_foreign_code():
    assert [each.id for each in Corpus(SHIPPED).entries.values() if has_foreign_code(each)] == []
