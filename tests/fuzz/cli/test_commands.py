import os
import subprocess
import sys
import xml.etree.ElementTree as ET
from importlib.metadata import version

import pytest

from benchmarks.bugs import in_cuda
from tests.commands import tvm_fuzz, tvm_fuzz_apart
from tests.support import ROOT, chain, json_lines, onnx_model, tensor
from triage import files
from triage.corpus.store import Corpus

pytestmark = pytest.mark.slow

MODEL = onnx_model("(float[4] x) => (float[4] y) { y = Floor(x) }").SerializeToString()
CASE = files.to_json(chain(tensor([1, 2]), "negative"))
FILES = {
    "empty.onnx": b"",
    "cut.onnx": MODEL[: len(MODEL) // 2],
    "good.onnx": MODEL,
    "text.npz": b"not an archive",
    "cut.json": CASE[:50].encode(),
    "unknown.json": CASE.replace("negative", "nothing").encode(),
    "undefined.json": CASE.replace('"operands": ["x"]', '"operands": ["z"]').encode(),
    "fraction.json": CASE.replace("float32", "int32").replace("2.0]", "2.5]").encode(),
    "broken.py": b"def (",
    "notes.txt": b"hello",
}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("check missing.onnx", "No such file"),
        ("check --save empty.onnx", "empty.onnx is empty"),
        ("check cut.onnx", "not a valid ONNX model"),
        ("check good.onnx --inputs text.npz", "not a readable .npz"),
        ("check cut.json", "not valid JSON"),
        ("check unknown.json", "unknown operator 'nothing'"),
        ("check undefined.json", "z is not defined"),
        ("check fraction.json", "holds 2.5, which int32 cannot"),
        ("check broken.py", "not valid Python"),
        ("check notes.txt", "is not an ONNX model"),
        ("check good.onnx --dim n", "not one name with its sizes"),
        ("check good.onnx --dim n=1,m=2", "not one name with its sizes"),
        ("check good.onnx --dim n=-1", "not one name with its sizes"),
        ("check good.onnx --dim n=2", 'no file has a dimension named "n"'),
        ("check good.onnx --stock --fixes", "not both"),
        ("run --family nothing", 'no family "nothing"'),
        ("run --time soon", "not a duration"),
        ("run --cases 0", "--cases"),
        ("run --cases 1 --time 1s", "not both"),
        ("run --stock --fixes", "not both"),
        ("run --patch broken.py", "not valid Python"),
        ("run --tvm 0.1", "no working tvm-ffi"),
        ("run --tvm .", "neither a TVM checkout"),
        ("run --resume", "give --out"),
        ("run --corpus notes.txt", "not a folder"),
        ("run --nothing", "--nothing"),
        ("replay no-such-entry", "no entry has the id"),
        ("replay --baseline notes.txt", "line 1"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(tmp_path, arguments, cause):
    for name, content in FILES.items():
        (tmp_path / name).write_bytes(content)
    done = tvm_fuzz(*arguments.split(), cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    [line] = done.stderr.splitlines()
    assert line.startswith("error: ")
    assert cause in line
    assert {path.name for path in tmp_path.iterdir()} == set(FILES)


def test_a_bad_file_costs_the_others_nothing(tmp_path):
    for name, content in (FILES | {"mistaken.py": b"1 / 0"}).items():
        (tmp_path / name).write_bytes(content)
    names = ["cut.onnx", "mistaken.py", "good.onnx", "missing.onnx"]
    done = tvm_fuzz("check", *names, "--json", cwd=tmp_path)
    lines = {line["input"]: line for line in json_lines(done.stdout)}
    assert [lines[name]["verdict"] for name in names] == ["error", "error", "pass", "error"]
    assert "ZeroDivisionError" in lines["mistaken.py"]["message"]
    assert (done.returncode, done.stderr.count("error: "), lines["good.onnx"]["inputs"]) == (
        2,
        3,
        "made",
    )


def test_check_is_stock_and_names_the_fix_that_mends_a_finding(tmp_path):
    (tmp_path / "empty.json").write_text(files.to_json(chain(tensor((4, 0)), "negative")))
    [stock], [fixed] = (
        json_lines(tvm_fuzz("check", "empty.json", "--json", *options, cwd=tmp_path).stdout)
        for options in ((), ("--fixes",))
    )
    assert (stock["kind"], stock["mended_by"], fixed["verdict"]) == (
        "crash",
        ["empty_loops"],
        "pass",
    )


def test_the_version_is_printed(tmp_path):
    done = tvm_fuzz("--version", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (0, f"tvm-fuzz {version('tvm-fuzz')}\n")


def test_a_time_limit_that_is_no_duration_is_bad_input(tmp_path):
    done = tvm_fuzz_apart("doctor", cwd=tmp_path, env=os.environ | {"TVM_FUZZ_TIME_LIMIT": "soon"})
    assert done.returncode == 2
    assert done.stderr.startswith('error: TVM_FUZZ_TIME_LIMIT "soon" is not a duration')


def test_a_run_that_tried_nothing_is_no_success(tmp_path):
    done = tvm_fuzz("run", "--time", "0.01s", "--jobs", 1, cwd=tmp_path)
    assert done.returncode == 3
    assert "before any case" in done.stderr


def test_list_says_that_a_named_corpus_is_not_there(tmp_path):
    done = tvm_fuzz("list", "--corpus", "typo", "--status", "new", cwd=tmp_path)
    assert "no folder typo" in done.stderr


def test_an_id_is_told_from_a_longer_one_that_holds_it(tmp_path):
    corpus = Corpus(tmp_path)
    assert corpus.get("414ffb").id + "-2" == corpus.get("414ffb-2").id


def test_run_refuses_to_start_where_the_harness_cannot_work(tmp_path):
    broken = os.environ | {"CC": "no-such-compiler", "XDG_CACHE_HOME": str(tmp_path / "cache")}
    done = tvm_fuzz_apart("run", "--cases", 1, "--device", "sim", cwd=tmp_path, env=broken)
    assert done.returncode == 3
    assert "C compiler" in done.stderr
    assert not (tmp_path / "runs").exists()


def test_a_finding_goes_from_check_through_replay_to_a_regression(tmp_path):
    (tmp_path / "m.onnx").write_bytes(MODEL)
    (tmp_path / "good.json").write_text(CASE)
    (tmp_path / "bug.py").write_text(in_cuda(r"\bfloorf\(", "'nothing_like_floor('"))
    done = tvm_fuzz(
        "check", "m.onnx", "good.json", "--save", "--patch", "bug.py", "--json", cwd=tmp_path
    )
    finding, passing = json_lines(done.stdout)
    assert done.returncode == 1
    assert (finding["kind"], finding["nodes"], passing["verdict"]) == ("invalid-cuda", 1, "pass")

    replay = ["replay", finding["id"], "--json"]
    done = tvm_fuzz(*replay, cwd=tmp_path)
    [line] = json_lines(done.stdout)
    assert (done.returncode, line["verdict"], line["as_expected"]) == (0, "pass", True)

    (tmp_path / "main.jsonl").write_text(done.stdout)
    done = tvm_fuzz(
        *replay, "--patch", "bug.py", "--baseline", "main.jsonl", "--junit", "j.xml", cwd=tmp_path
    )
    [line] = json_lines(done.stdout)
    assert (done.returncode, line["change"]) == (1, "regression")
    assert line["signature"] == finding["signature"]
    assert len(list(ET.parse(tmp_path / "j.xml").iter("failure"))) == 1


def test_the_wheel_replays_its_corpus_from_an_empty_folder(tmp_path):
    site, empty = tmp_path / "site", tmp_path / "empty"
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    [wheel] = tmp_path.glob("*.whl")
    subprocess.run([sys.executable, "-m", "zipfile", "-e", wheel, site], check=True)
    empty.mkdir()
    # Only the wheel's copy has this name, which shows that it is the one in use.
    entry = next((site / "triage/known").glob("*fallback-divide*"))
    text = (entry / "entry.json").read_text().replace(entry.name, "only-in-the-wheel")
    (entry.rename(entry.with_name("only-in-the-wheel")) / "entry.json").write_text(text)
    done = tvm_fuzz_apart(
        "replay", "only-in-the-wheel", cwd=empty, env=os.environ | {"PYTHONPATH": str(site)}
    )
    assert (done.returncode, done.stdout) == (0, "only-in-the-wheel: as expected (pass)\n")
    assert not list(empty.iterdir())


def test_replay_skips_an_entry_that_needs_torch_where_it_is_missing(tmp_path):
    script = "import sys, fuzz.cli; sys.modules['torch'] = None; fuzz.cli.main()"
    command = [sys.executable, "-c", script, "replay", "--json", "6016af", "5289fb"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert [line["input"][-6:] for line in json_lines(done.stdout)] == ["5289fb"]
    assert "skipping 1 bug: it needs the `torch` extra" in done.stderr
