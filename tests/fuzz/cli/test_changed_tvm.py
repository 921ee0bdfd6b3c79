"""However a changed TVM arrives, it is held to the pinned one, and what it broke is reported."""

import itertools
import json
import os

import pytest

from fuzz.tvm.identity import PINNED
from generators.aim import as_emphasis
from generators.families import draw_case
from tests.changed_tvm import THREE_BUGS, copy_of_tvm
from tests.commands import tvm_fuzz, tvm_fuzz_apart
from tests.support import chain, json_lines, tensor
from triage import files

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("changed")]

KINDS = {"floor": "refusal", "pad": "wrong-result", "softmax": "crash"}
AIM = {"dtype": ("float32",), "op": tuple(KINDS)}
MODULE = """
import tvm
from tvm import relax

builder, x = relax.BlockBuilder(), relax.Var("x", relax.TensorType((4,), "float32"))
with builder.function("main", [x]):
    builder.emit_func_output(builder.emit(relax.op.floor(x)))
Module = builder.get()
"""


@pytest.fixture(scope="module")
def copy(tmp_path_factory):
    return copy_of_tvm(tmp_path_factory.mktemp("copy"), THREE_BUGS)


@pytest.fixture(scope="module")
def seed():
    """Its first three cases are small, and each meets one of the bugs."""

    def met(seed, index):
        case = draw_case(["graph"], seed, index, 1, as_emphasis(AIM))[1]
        operators = case.program.operators()
        own = [name for name in KINDS if name in operators]
        is_plain = len(operators) <= 3 and case.build.pipeline != "default-gpu-schedule"
        return own * (is_plain and (own == ["floor"] or bool(case.build.opset)))

    # The search starts where it last ended.
    return next(
        seed
        for seed in itertools.count(1507)
        if sorted(met(seed, index) for index in range(3)) == [[name] for name in KINDS]
    )


def command(folder, *arguments, tvm):
    path = os.pathsep.join([str(tvm), os.environ["PYTHONPATH"]])
    return tvm_fuzz_apart(*arguments, cwd=folder, env=os.environ | {"PYTHONPATH": path})


def test_each_regression_gets_a_new_entry(tmp_path, copy, seed):
    aim = [word for kind, names in AIM.items() for name in names for word in (f"--{kind}", name)]
    run = f"run --family graph --cases 3 --seed {seed} --jobs 1 --device sim --out run --json"
    done = tvm_fuzz(*run.split(), *aim, "--tvm", copy, cwd=tmp_path)

    assert done.returncode == 1, done.stderr
    summary = json_lines(done.stdout)[-1]
    label = summary["environment"]["label"]
    assert label.startswith(f"{PINNED}@")
    assert (summary["environment"]["fixes"], summary["baseline"]["label"]) == ([], PINNED)
    assert str(copy) in summary["environment"]["path"]
    assert summary["baseline"]["path"] in (tmp_path / "run/summary.md").read_text()
    made = {row["kind"]: row for row in summary["findings"] if label in row["signature"]}
    for operator, kind in KINDS.items():
        assert made[kind]["new"] and operator in made[kind]["title"]
        entry = json.loads((tmp_path / "corpus" / made[kind]["id"] / "entry.json").read_text())
        assert (entry["baseline"]["verdict"], entry["blame"]["stock"]) == ("pass", "pass")

    ids = [row["id"] for row in made.values()]
    for each in ids:
        report = tvm_fuzz("report", each, cwd=tmp_path).stdout
        assert "the change made it" in report and f"baseline, TVM {PINNED}," in report
        assert "On stock TVM" not in report and "none needed" not in report
    replay = "replay", *ids, "--json", "--device", "sim"
    for verdict, given in (("finding", ["--tvm", copy]), ("pass", [])):
        lines = json_lines(tvm_fuzz(*replay, *given, cwd=tmp_path).stdout)
        assert [(line["verdict"], line["change"]) for line in lines] == [(verdict, "none")] * 3


def test_check_fails_on_what_is_now_refused(tmp_path, copy):
    (tmp_path / "floor.json").write_text(files.to_json(chain(tensor((3,)), "floor")))
    (tmp_path / "module.py").write_text(MODULE)
    # It is refused before it has given TVM any program to build.
    (tmp_path / "early.py").write_text(f"{MODULE}Module = relax.transform.LegalizeOps()(Module)")
    check = "check", "floor.json", "module.py", "early.py", "--json", "--device", "sim"
    done = command(tmp_path, *check, tvm=copy)
    assert done.returncode == 1, done.stderr
    lines = json_lines(done.stdout)
    assert {(line["input"], line["kind"]) for line in lines} == {(n, "refusal") for n in check[1:4]}
    assert all(f"made by TVM {PINNED}@" in line["signature"] for line in lines[:2])
    assert f"baseline: TVM {PINNED} " in done.stderr

    # The baseline has the change too, so it is no regression.
    done = tvm_fuzz(*check, "--tvm", copy, "--against", copy, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert {line["verdict"] for line in json_lines(done.stdout)} == {"unsupported"}
