import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.triage.reports.samples import BLAME, SEEN, SYMPTOM, case, entry, evidence
from triage.corpus.store import Corpus, read_entry


@pytest.fixture
def three(corpus):
    crash = evidence(symptom=SYMPTOM | {"kind": "crash"})
    corpus.add(entry("a-open", status="open", blame=BLAME | {"culprit": "runtime"}), {})
    corpus.add(entry("b-fixed", status="fixed", blame=None, evidence=crash), {})
    corpus.add(entry("c-new"), {})


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.mark.parametrize(
    ("options", "ids"),
    [
        ("", ["c-new", "a-open", "b-fixed"]),
        ("--status open --status fixed", ["a-open", "b-fixed"]),
        ("--kind crash", ["b-fixed"]),
        ("--culprit gemv", ["c-new"]),
        ("--kind crash --status new", []),
    ],
)
def test_list_filters_and_puts_new_entries_first(three, tvm_fuzz, options, ids):
    as_json = tvm_fuzz("list", "--json", *options.split())
    assert [json.loads(line)["id"] for line in as_json.out.splitlines()] == ids
    as_text = tvm_fuzz("list", *options.split())
    assert [line.split()[1] for line in as_text.out.splitlines()[1:]] == ids
    assert as_json.status == as_text.status == 0


@pytest.fixture
def four(corpus):
    crash = evidence(symptom=SYMPTOM | {"kind": "crash"})
    crashes = [SEEN | {"tvm": "0.26.0", "symptom": "crash: global write out of bounds"}]
    odd = {"symptom": "", "silent": True}
    by_zebra = BLAME | {"culprit": "Zebra"}
    corpus.add(entry("a-loud", evidence=crash, outcomes=crashes, blame=by_zebra), {})
    corpus.add(entry("b-optional", case=case(config={"tirx.noalias": True})), {})
    seen = [SEEN, SEEN | {"tvm": "0.25.0.post1"}]
    corpus.add(entry("c-odd", cause=odd, needs=["an empty tensor"], outcomes=seen), {})
    corpus.add(entry("d-worst", status="open", blame=by_zebra), {})


@pytest.mark.parametrize(
    ("options", "initials"),
    [
        ("", "acbd"),
        ("--sort harm", "dacb"),
        ("--sort step", "cbda"),
        ("--sort release", "cadb"),
        ("--harm silent --harm common", "bd"),
        ("--harm optional", "b"),
        ("--release 0.25", "c"),
        ("--release 0.26.0", "a"),
        ("--release 0.2", ""),
    ],
)
def test_list_sorts_and_filters_by_harm_step_and_release(four, tvm_fuzz, options, initials):
    lines = tvm_fuzz("list", "--json", *options.split()).out.splitlines()
    assert "".join(json.loads(line)["id"][0] for line in lines) == initials


def test_the_bugs_that_a_real_model_is_likeliest_to_meet_rank_first(corpus, tvm_fuzz):
    slight = evidence(mismatch={"what": "values", "summary": "", "is_slight": True})
    corpus.add(entry("a-slight", title="t, on add(float32[1], float32[1])", evidence=slight), {})
    corpus.add(entry("b-rare", title="t, on ONNX Shrink(int32[])"), {})
    corpus.add(entry("c-common", title="t, on ONNX MatMul → Add(float32[1, 1])"), {})
    corpus.add(entry("d-met", title="t, on cumsum(float32[9, 9])", met_in=["gpt2"]), {})
    lines = tvm_fuzz("list", "--json", "--sort", "harm").out.splitlines()
    assert [json.loads(line)["id"][0] for line in lines] == [*"dcba"]


def test_a_bug_is_odd_where_only_its_symptom_names_an_empty_tensor(corpus, tvm_fuzz):
    null = SYMPTOM | {"message": "null pointer access to an empty tensor"}
    corpus.add(entry("null", evidence=evidence(symptom=null)), {})
    corpus.add(entry("overrun"), {})
    assert json.loads(tvm_fuzz("list", "--json", "--harm", "odd").out)["id"] == "null"


@pytest.mark.parametrize("option", ["--sort", "--harm"])
def test_list_names_the_words_that_it_knows(tvm_fuzz, option):
    status, _, err = tvm_fuzz("list", option, "age")
    assert (status, '"age" (there are:' in err) == (2, True)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [('"title"', "title", "is not valid JSON"), ('"open"', '"shut"', "is not a valid entry")],
)
def test_list_names_a_damaged_entry_after_listing_the_others(three, tvm_fuzz, old, new, cause):
    path = Path("corpus/a-open/entry.json")
    path.write_text(path.read_text().replace(old, new))
    status, out, err = tvm_fuzz("list")
    assert status == 2
    assert "c-new" in out and "b-fixed" in out
    assert f"a-open/entry.json {cause}" in err


def test_list_imports_nothing_heavy():
    code = "import sys, fuzz.cli, fuzz.cli.listing; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "pydantic", "hypothesis", "jinja2", "rich", "tvm"} & set(loaded)


def test_show_has_all_that_is_known(corpus, tvm_fuzz):
    first = [{"index": [1], "expected": "-1.0", "actual": "7.5"}]
    mismatch = {"what": "values", "summary": "", "first": first}
    corpus.add(entry(flaky_rate=0.3, evidence=evidence(mismatch=mismatch)), {})
    said = " ".join(tvm_fuzz("show", "overr").out.split())
    for part in [
        "R.negative(x)",
        "x float32[2] [0.0, 1.0]",
        "[1] -1.0 7.5",
        "CUDA line y[i] = -x[i];",
        'File "tvm/driver.py"',
        "Culprit dlight GEMV",
        "0.27.0 stock simulator this bug",
        "30% of tries",
        "corpus/overrun",
    ]:
        assert part in said
    line = json.loads(tvm_fuzz("show", "overrun", "--json").out)
    assert (line["kind"], line["folder"]) == ("memory", "corpus/overrun")


def test_show_prints_the_model_that_the_importer_gets(corpus, tvm_fuzz):
    corpus.add(entry(case=case(opset=18)), {})
    assert "Neg (" in tvm_fuzz("show", "overrun").out


def test_a_case_that_means_nothing_is_said_to(corpus, tvm_fuzz):
    program = case().program
    senseless = program.but(outputs=("undefined",))
    corpus.add(entry(case=case().but(program=senseless)), {})
    assert "cannot be printed" in tvm_fuzz("show", "overrun").out
    assert tvm_fuzz("report", "overrun").status == 2


def test_mark_keeps_what_is_not_given_and_clears_what_is_empty(three, tvm_fuzz):
    def marked(*arguments):
        assert tvm_fuzz("mark", "c-new", *arguments).status == 0
        stored = read_entry(Path("corpus/c-new"))
        return stored.status, stored.note, stored.upstream

    link = "https://example.org/issues/1#c2"
    assert marked("open", "--note", "seen", "--upstream", link) == ("open", "seen", link)
    assert marked("ignored") == ("ignored", "seen", link)
    assert marked("fixed", "--upstream", "") == ("fixed", "seen", "")


def test_mark_overrides_a_shipped_entry(tvm_fuzz):
    Corpus(Path("shipped")).add(entry(), {"repro.py": "pass"})
    assert tvm_fuzz("mark", "overrun", "ignored").status == 2
    assert not Path("corpus").exists()
    assert tvm_fuzz("mark", "overrun", "fixed").status == 0
    assert read_entry(Path("shipped/overrun")).status == "new"
    assert read_entry(Path("corpus/overrun")).status == "fixed"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["list", "--status", "closed"], 'no status "closed"'),
        (["list", "--kind", "oops"], 'no kind "oops"'),
        (["show", "nothing"], "no entry"),
        (["show", "e"], "fits 3 entries"),
        (["mark", "c-new", "closed"], 'no status "closed"'),
        (["mark", "c-new", "ignored"], "--note"),
        (["mark", "c-new", "ignored", "--note", " "], "--note"),
        (["mark", "c-new", "open", "--note", "\udcff"], "UTF-8"),
        (["mark", "c-new", "open", "--upstream", "javascript:1"], "http"),
        (["mark", "c-new", "open", "--upstream", "https://"], "http"),
        (["mark", "c-new", "open", "--upstream", "https://example.org/> <b>"], "http"),
        (["report", "nothing", "--out", "a.md"], "no entry"),
        (["report", "c-new", "--run", "."], "not both"),
        (["report", "--run", "missing"], "holds no run"),
        (["report", "--out", "missing/a.html"], "no folder"),
        (["report", "--out", "corpus"], "is a folder"),
    ],
)
def test_bad_input_names_its_cause_and_writes_nothing(three, tvm_fuzz, arguments, cause):
    before = contents()
    status, out, err = tvm_fuzz(*arguments)
    assert (status, out) == (2, "")
    assert cause in err
    assert contents() == before
