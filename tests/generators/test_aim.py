"""An aimed run draws what it was asked for."""

import json
from pathlib import Path
from random import Random

import pytest

from fuzz.cli.aim import read_aim, require_reachable
from fuzz.sandbox.messages import Request, Service
from generators.aim import ROUTES, as_emphasis
from generators.families import draw_case
from generators.families.onnx.models import operators
from generators.families.operands import Operands
from generators.families.torch_rows import ROWS as TORCH_ROWS
from generators.family_rows import FAMILIES
from generators.ops import OPS
from generators.ops.draw import Choices
from generators.programs.pytorch import TorchModule
from tests.commands import tvm_fuzz
from tests.support import STOCK, chain, json_lines, tensor
from triage.errors import BadInput

STEERED = (("dtype float32", 16), ("family schedule", 16), ("operator softmax", 1))


def drawn(aim, count=20):
    return [draw_case([*FAMILIES], 3, n, 1, STEERED + as_emphasis(aim))[1] for n in range(count)]


def test_names_are_read_as_tvm_writes_them():
    given = {
        "op": ["relax.nn.softmax", "logsoftmax", "SOFTMAX"],
        "rule": ["dl.gpu.GEMV()"],
        "pass": ["s_tir.threadsync"],
        "dtype": None,
    }
    aim = {"op": ("log_softmax", "softmax"), "rule": ("GEMV",), "pass": ("ThreadSync",)}
    assert read_aim(given) == aim


@pytest.mark.parametrize(
    ("kind", "name", "advice"),
    [
        ("op", "sofmax", "nearest are: softmax"),
        ("op", "Resze", "nearest are: onnx.Resize"),
        ("op", "R.Shrink", "nearest"),
        ("pass", "GEMV", "--rule"),
        ("dtype", "", "nearest"),
    ],
)
def test_an_unknown_name_gets_the_nearest(kind, name, advice):
    with pytest.raises(BadInput, match=advice):
        read_aim({kind: [name]})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("aim", "families"),
    [
        ({"op": ["softmax"]}, ["schedule"]),
        ({"rule": ["Fallback"]}, ["sub-byte"]),
        ({"op": ["softmax"], "dtype": ["float32", "int4"]}, [*FAMILIES]),
    ],
)
def test_an_aim_that_no_case_fits_is_refused(aim, families):
    with pytest.raises(BadInput, match="no case of"):
        require_reachable(aim, families)


@pytest.mark.slow
def test_cases_have_one_of_the_operators_and_the_dtype_whatever_steering_prefers():
    cases = drawn({"op": ["softmax", "pad"], "dtype": ["float16"]})
    found = [{"softmax", "pad"} & set(case.program.operators()) for case in cases]
    assert all(found)
    assert set().union(*found) == {"softmax", "pad"}
    assert all(any(each.dtype == "float16" for each in case.inputs) for case in cases)


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ("Resize", "onnx.Resize"),
        ("sequence_insert", "onnx.SequenceInsert"),
        ("LogSoftmax", "LogSoftmax"),
        ("onnx::Softmax", "onnx.Softmax"),
        ("com.microsoft.Attention", "onnx.com.microsoft.Attention"),
        ("gather", "torch.gather"),
        ("torch.nn.functional.softmax", "torch.softmax"),
        ("torch.ops.aten.add_.Tensor", "torch.add_"),
    ],
)
def test_an_operator_is_that_of_the_library_which_writes_it_so(given, meant):
    assert read_aim({"op": [given]}) == {"op": (meant,)}


def first_case(name, families=(*FAMILIES,)):
    return draw_case(families, 1, 0, 1, as_emphasis(read_aim({"op": [name]})))[1]


def test_every_onnx_operator_can_be_aimed_at():
    for name in operators():
        assert name in first_case(name, ["onnx"]).program.aim_names()
    assert "Shrink" in first_case("Shrink").program.operators()


def test_every_torch_operator_can_be_aimed_at(monkeypatch):
    # Only to see that a call is valid does the family need PyTorch, which is slow to load.
    monkeypatch.setattr(TorchModule, "meaning", lambda self, arrays: [])
    choices = Choices(Random(1).randrange)
    calls = {r.call(Operands(choices, r.first, r.dtypes[0])) for r in TORCH_ROWS * 10}
    names = {name for call in calls for name in TorchModule(calls=(call,)).aim_names()}
    assert len(names) > 150
    for name in sorted(names):
        assert read_aim({"op": [name]})
        assert name in first_case(f"torch.{name}").program.aim_names()


@pytest.mark.slow
def test_every_relax_operator_that_is_written_as_text_can_be_aimed_at():
    cases = (draw_case(["passes", "control-flow"], 1, n)[1] for n in range(300))
    assert {name for case in cases for name in case.program.operators()} <= {*ROUTES["op"]}
    for name in sorted(ROUTES["op"].keys() - OPS.keys()):
        assert name in first_case(name).program.operators()


def test_the_table_names_only_what_exists():
    for route in (route for table in ROUTES.values() for route in table.values()):
        assert set(route.families) <= set(FAMILIES)
        assert set(route.dtypes) <= set(ROUTES["dtype"])


SUM = ("sum", {"axis": [1], "keepdims": False})


def test_every_pass_that_can_be_blamed_can_be_aimed_at(sandbox):
    audit = sandbox.call(Request(STOCK, Service.audit, chain(tensor((4, 90)), "exp", SUM)))
    passes = [name for name, _ in audit[1:] if not name.startswith("dlight ")]
    assert len(passes) > 20
    assert read_aim({"pass": passes})


def test_aiming_at_a_rule_makes_it_fire(sandbox):
    fired = [sandbox.judge(case, STOCK).rules for case in drawn({"rule": ["Transpose"]}, 12)]
    assert sum("Transpose" in rules for rules in fired) >= 3


@pytest.mark.slow
def test_a_resumed_run_keeps_its_aim(tmp_path):
    run = ["run", "--no-reduce", "--jobs", 1, "--seed", 1, "--out", tmp_path / "run"]
    tvm_fuzz(*run, "--op", "R.flip", "--cases", 2, cwd=tmp_path)
    tvm_fuzz(*run, "--resume", "--cases", 4, cwd=tmp_path)
    assert json.loads(Path(tmp_path, "run/run.json").read_text())["aim"] == {"op": ["flip"]}
    journal = json_lines(Path(tmp_path, "run/journal.jsonl").read_text())
    assert ["flip" in line["operators"] for line in journal] == [True] * 4
    other = tvm_fuzz(*run, "--resume", "--op", "pad", cwd=tmp_path)
    assert (other.returncode, "another --op" in other.stderr) == (2, True)


@pytest.mark.slow
def test_an_optional_pass_that_is_aimed_at_is_applied():
    for name in " ".join(row.passes for row in FAMILIES.values()).split():
        assert any(name in case.program.handling.pass_names for case in drawn({"pass": [name]}, 2))
